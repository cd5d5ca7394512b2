"""MetaOptNet (Lee et al., 2019): a multi-class linear SVM is fitted to each episode.

The SVM's examples are the supports and the base words' means. Its solver is made of
differentiable steps, so the encoder learns features on which such an SVM generalises.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from protocat.methods.base import Episodes, Head, Sizes, products

COST = 0.1
RIDGE = 1.0


class MetaOptNet(Head):
    def __init__(self, sizes: Sizes, temperature: float = 1.0) -> None:
        super().__init__(sizes, temperature)
        self.scale = nn.Parameter(torch.tensor(1 / temperature))

    def forward(self, episodes: Episodes, prepared: None) -> Tensor:
        examples = episodes.join(self.base, episodes.support)
        labels = episodes.membership.T
        if episodes.role != "novel":
            labels = torch.block_diag(torch.eye(self.sizes.base).to(labels), labels)
        duals = solve_svm(products(examples, examples), labels)
        return self.scale * products(episodes.query, examples) @ duals


def solve_svm(
    gram: Tensor, labels: Tensor, ridge: float = RIDGE, tolerance: float = 1e-4, steps: int = 2000
) -> Tensor:
    """Crammer and Singer's duals [E, examples, classes], by ADMM, which autograd can unroll.

    `gram` is [E, examples, examples] and `labels` one-hot [examples, classes].
    """
    identity = torch.eye(len(labels)).to(gram)
    curvature = gram + ridge * identity
    spectrum = torch.linalg.eigvalsh(curvature.detach()).clamp_min(1e-6)
    penalty = spectrum.log().mean(dim=-1).exp()[:, None, None]
    inverse = torch.linalg.inv(curvature + penalty * identity)
    pull, inverse = inverse @ labels, inverse * penalty
    duals = slack = torch.zeros_like(pull)
    limits, level = COST * labels, pull.new_full((), -math.inf)
    for step in range(1, steps + 1):
        previous = duals
        free = pull + inverse @ (duals - slack)
        relaxed = torch.lerp(duals, free, 1.6) + slack
        room = limits - relaxed
        level = nearer_simplex(room, level)
        duals = limits - F.relu(room - level)
        slack = relaxed - duals
        if step % 5 == 0:
            residual = torch.maximum((free - duals).abs().max(), (duals - previous).abs().max())
            if residual < tolerance * duals.abs().max():
                break
    return duals


def nearer_simplex(rows: Tensor, level: Tensor) -> Tensor:
    """A step of Newton's towards the level [..., 1] above which each row sums to COST.

    That is the projection onto the simplex. It moves little between ADMM's steps, and so can
    converge along with them.
    """
    with torch.no_grad():
        level = torch.minimum(level, rows.amax(dim=-1, keepdim=True))
        kept = rows.clone().ge_(level)
    return ((rows * kept).sum(dim=-1, keepdim=True) - COST) / kept.sum(dim=-1, keepdim=True)

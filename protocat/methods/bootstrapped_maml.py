"""Bootstrapped MAML (Flennerhag et al., 2022): match a learner that has trained for longer.

After MAML's inner steps on the supports, a few more steps on the queries give a better head.
Its predictions, held constant, are the target that the adapted head is trained to match.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from protocat.methods.base import Batch, over_queries, products
from protocat.methods.inner_loop import AdaptedHead, cross_entropy_gradient, descend


class BootstrappedMAML(AdaptedHead):
    target_steps = 5

    def side_by_side(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Weights and queries [E, ..., all frames, d] of one head, which is the streams' fusion.

        Where streams differ in shape, each is scaled to keep its equal share and its own rate.
        """
        _, frames, dims = zip(*(base.shape for base in self.base.values()), strict=True)
        weights, query = [], []
        for stream, length, dim in zip(self.base, frames, dims, strict=True):
            share, pace = sum(frames) / (len(frames) * length), self.rates[stream] / self.rate
            padding = (0, max(dims) - dim)
            weights.append(F.pad(self.adapt(stream, batch) * (share / pace) ** 0.5, padding))
            query.append(F.pad(batch[stream].query * (share * pace) ** 0.5, padding))
        return torch.cat(weights, dim=2), torch.cat(query, dim=2)

    def loss(self, batch: Batch, targets: Tensor) -> Tensor:
        weights, query = self.side_by_side(batch)

        def gradient(weights: Tensor) -> Tensor:
            return cross_entropy_gradient(products(query, weights), targets, query)

        with torch.no_grad():
            better = products(query, descend(weights, gradient, self.target_steps, self.rate))
        return divergence(products(query, weights), better, targets)


def divergence(logits: Tensor, target_logits: Tensor, targets: Tensor) -> Tensor:
    """The mean over real queries of KL(target || learner)."""
    learner, target = logits.log_softmax(dim=-1), target_logits.log_softmax(dim=-1)
    terms = F.kl_div(learner, target, reduction="none", log_target=True)
    return over_queries(terms.sum(dim=-1), targets)

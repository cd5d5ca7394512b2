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

    def loss(self, batch: Batch, targets: Tensor) -> Tensor:
        # Side by side, the streams make one head whose mean over frames is their fusion.
        weights = torch.cat([self.adapt(stream, batch) for stream in self.base], dim=2)
        query = torch.cat([batch[stream].query for stream in self.base], dim=2)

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

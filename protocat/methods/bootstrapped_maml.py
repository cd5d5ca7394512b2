"""Bootstrapped MAML (Flennerhag et al., 2022): match a learner that has trained for longer.

After MAML's inner steps on the supports, a few more steps on the queries give a better head.
Its predictions, held constant, are the target that the adapted head is trained to match.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from protocat.methods.base import Batch, mean, over_queries, products
from protocat.methods.inner_loop import AdaptedHead, cross_entropy_gradient, descend


class BootstrappedMAML(AdaptedHead):
    target_steps = 5

    @torch.no_grad()
    def bootstrapped(self, logits: Tensor, batch: Batch, targets: Tensor) -> Tensor:
        """The logits after more steps. One adds queries to the rows, and so their products here."""
        moves = [rate * products(batch[s].query, batch[s].query) for s, rate in self.rates.items()]
        move = mean(moves)  # [E, Q, Q]
        return descend(
            logits, lambda now: move @ cross_entropy_gradient(now, targets), self.target_steps, 1.0
        )

    def loss(self, batch: Batch, targets: Tensor) -> Tensor:
        logits = self(batch)
        return divergence(logits, self.bootstrapped(logits, batch, targets), targets)


def divergence(logits: Tensor, target_logits: Tensor, targets: Tensor) -> Tensor:
    """The mean over real queries of KL(target || learner)."""
    learner, target = logits.log_softmax(dim=-1), target_logits.log_softmax(dim=-1)
    terms = F.kl_div(learner, target, reduction="none", log_target=True)
    return over_queries(terms.sum(dim=-1), targets)

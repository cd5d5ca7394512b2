"""A linear head that takes gradient steps on each episode, for the two kinds of MAML."""

from collections.abc import Callable, Mapping

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from protocat.methods.base import Batch, Episodes, Method, Sizes, TrainingSet, mean, products

STEPS, MOMENTUM, DECAY = 4, 0.8, 5e-5
# The release steps by 0.005 on sums over 29 x 2048 values. Ours are means over frames.
RATE_TIMES_DIM = 0.005 * 29 * 2048


def descend(
    weights: Tensor,
    gradient: Callable[[Tensor], Tensor],
    steps: int,
    rate: float,
    momentum: float = 0.0,
    decay: float = 0.0,
    second_order: bool = False,
) -> Tensor:
    """Steps of SGD that the outer gradient passes through."""
    velocity = torch.zeros_like(weights)
    for _ in range(steps):
        with torch.set_grad_enabled(second_order and torch.is_grad_enabled()):
            velocity = gradient(weights).add(weights, alpha=decay).add(velocity, alpha=momentum)
        weights = weights.sub(velocity, alpha=rate)
    return weights


def cross_entropy_gradient(logits: Tensor, targets: Tensor) -> Tensor:
    """Of the mean loss over real clips, with respect to the `logits` [E, clips, classes]."""
    real = (targets >= 0)[..., None]
    errors = logits.softmax(dim=-1) - F.one_hot(targets.clamp_min(0), logits.shape[-1])
    return errors * real / real.sum(dim=1, keepdim=True)


class AdaptedHead(Method):
    """Base rows are learnt; novel rows start at zero. `temperature` slows the inner steps."""

    def __init__(
        self,
        streams: tuple[str, ...],
        sizes: Sizes,
        temperature: float = 1.0,
        second_order: bool = False,
    ) -> None:
        super().__init__()
        self.base = nn.ParameterDict({name: torch.zeros(sizes[name].shape) for name in streams})
        # The support loss is the mean over the streams.
        self.rate = RATE_TIMES_DIM / sizes.dim / temperature / len(streams)
        self.rates = {name: self.rate * (sizes.dim / sizes[name].dim) for name in streams}
        self.second_order = second_order

    def start(self, training: Mapping[str, TrainingSet]) -> None:
        for stream, base in self.base.items():
            if (classifier := training[stream].classifier) is not None:
                base.data.copy_(classifier[:, None])

    def adapted_logits(self, stream: str, episodes: Episodes) -> Tensor:
        """[E, Q, classes], after the inner steps.

        A step only adds supports to a row, and shrinks it. So each row is a mix of its start and
        the supports, and the steps are taken on those few shares, [E, 1 + S, classes].
        """
        base, support = self.base[stream], episodes.support
        targets = (len(base) + episodes.labels).expand(len(support), -1)
        if episodes.replaced is not None:
            targets = episodes.replaced[:, episodes.labels]
        start = episodes.join(base, torch.zeros_like(episodes.prototypes))
        added = support if self.second_order else support.detach()

        def logits_by_shares(clips: Tensor) -> Callable[[Tensor], Tensor]:
            with_start, with_supports = products(clips, start), products(clips, added)
            return lambda shares: with_start * shares[:, :1] + with_supports @ shares[:, 1:]

        support_logits = logits_by_shares(support)

        def gradient(shares: Tensor) -> Tensor:
            return F.pad(cross_entropy_gradient(support_logits(shares), targets), (0, 0, 1, 0))

        shares = F.pad(start.new_ones(len(start), 1, start.shape[1]), (0, 0, 0, support.shape[1]))
        rate, decay = self.rates[stream], DECAY / base.shape[1]
        shares = descend(shares, gradient, STEPS, rate, MOMENTUM, decay, self.second_order)
        return logits_by_shares(episodes.query)(shares)

    def logits(self, batch: Batch, prepared: None) -> Tensor:
        return mean([self.adapted_logits(stream, batch[stream]) for stream in self.base])

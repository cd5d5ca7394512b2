"""A linear head that takes gradient steps on each episode, for the two kinds of MAML."""

from collections.abc import Callable, Mapping

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from protocat.methods.base import Batch, Method, Sizes, TrainingSet, mean, products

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


def cross_entropy_gradient(logits: Tensor, targets: Tensor, clips: Tensor) -> Tensor:
    """For weights [E, classes, T, d] that gave `logits` [E, clips, classes], up to 1 / T."""
    real = (targets >= 0)[..., None]
    errors = logits.softmax(dim=-1) - F.one_hot(targets.clamp_min(0), logits.shape[-1])
    errors = errors * real / real.sum(dim=1, keepdim=True)
    return (errors.mT @ clips.flatten(2)).unflatten(2, clips.shape[2:])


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

    def adapt(self, stream: str, batch: Batch) -> Tensor:
        """The weights after the inner steps, [E, classes, T, d]."""
        episodes, base = batch[stream], self.base[stream]
        targets = (len(base) + episodes.labels).expand(len(episodes.support), -1)
        if episodes.replaced is not None:
            targets = episodes.replaced[:, episodes.labels]

        def gradient(weights: Tensor) -> Tensor:
            logits = products(episodes.support, weights)
            return cross_entropy_gradient(logits, targets, episodes.support)

        start = episodes.join(base, torch.zeros_like(episodes.prototypes))
        rate, decay = self.rates[stream], DECAY / base.shape[1]
        return descend(start, gradient, STEPS, rate, MOMENTUM, decay, self.second_order)

    def logits(self, batch: Batch, prepared: None) -> Tensor:
        return mean([products(batch[name].query, self.adapt(name, batch)) for name in self.base])

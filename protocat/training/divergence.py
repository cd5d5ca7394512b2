"""Noticing that training has diverged, also where its loss is still finite."""

import math

import torch
from torch import nn

from protocat.training.optimisers import trainable

CHECK_STEPS = 10  # a check waits for the GPU, so it is not made at every step
LOSS_GROWTH = 100  # times the loss at the start, or times 1 if that was lower
# Adam moves a weight by about the rate at each step, so only a rate near 1 or above does this.
WEIGHT_JUMP = 10  # in the root mean square of the weights, from one check to the next


class DivergenceCheck:
    """Watches the loss, and the weights too: a saturated model can have an ordinary loss."""

    def __init__(self, title: str, parts: dict[str, nn.Module]) -> None:
        """`title` says what is trained, and `parts` holds each module by its rate's setting."""
        self.title = title
        self.parts = {
            setting: trainable(part) for setting, part in parts.items() if trainable(part)
        }
        self.start(None)

    def start(self, usual_loss: float | None) -> None:
        """From the present weights. With no `usual_loss`, the next loss is taken as that."""
        self.usual_loss = usual_loss
        self.sizes = {setting: size_of(weights) for setting, weights in self.parts.items()}

    def check(self, loss: float, epoch: int) -> None:
        """`loss` is the mean since the last check."""
        if not math.isfinite(loss):
            raise self.error(f"the loss is {loss}", epoch)
        if self.usual_loss is None:
            self.usual_loss = loss
        before = self.sizes
        self.start(self.usual_loss)
        # Written so that NaN counts as a jump.
        if jumped := [s for s in before if not self.sizes[s] - before[s] < WEIGHT_JUMP]:
            raise self.error("the weights exploded", epoch, jumped)
        if loss > LOSS_GROWTH * max(self.usual_loss, 1):
            raise self.error(f"the loss rose from {self.usual_loss:.3g} to {loss:.3g}", epoch)

    def error(
        self, symptom: str, epoch: int, settings: list[str] | None = None
    ) -> FloatingPointError:
        names = " and ".join(f"`{setting}`" for setting in settings or self.parts)
        return FloatingPointError(
            f"{self.title} diverged in epoch {epoch + 1}: {symptom}. Lower {names}."
        )


@torch.no_grad()
def size_of(weights: list[nn.Parameter]) -> float:
    """Their root mean square."""
    return nn.utils.get_total_norm(weights).item() / math.sqrt(sum(map(torch.numel, weights)))

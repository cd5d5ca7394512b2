"""One update of a task's encoders and head, with loss scaling and the recipe's weight decay."""

from typing import Any

import torch
from torch import Tensor, nn

from protocat.config import Recipe


def trainable(module: nn.Module) -> list[nn.Parameter]:
    return [parameter for parameter in module.parameters() if parameter.requires_grad]


class Optimisers:
    """Usually one. With `head_decay: second-optimiser` the head is also in a second.

    The release has an optimiser for each encoder, and the head in both, under one scaler. The
    second unscales the gradient again, which leaves it almost nothing but the weight decay. Adam
    normalises that, so each of the head's weights moves towards zero by about the whole rate.
    """

    def __init__(
        self, encoders: nn.Module, head: nn.Module, recipe: Recipe, device: torch.device
    ) -> None:
        kind = torch.optim.AdamW if recipe.optimiser == "adamw" else torch.optim.Adam
        head_decay = 0.0 if recipe.head_decay == "none" else recipe.weight_decay

        def optimiser(encoder_weights: list[nn.Parameter]) -> torch.optim.Optimizer:
            groups: list[dict[str, Any]] = [
                {"params": encoder_weights, "weight_decay": recipe.weight_decay},
                {"params": trainable(head), "weight_decay": head_decay},
            ]
            return kind(groups, fused=True)

        self.by_name = {"optimiser": optimiser(trainable(encoders))}
        has_second = recipe.head_decay == "second-optimiser" and bool(trainable(head))
        if has_second:
            self.by_name["second_optimiser"] = optimiser([])
        # Also beside bfloat16, since autocast may run cuDNN's recurrent layers in float16.
        self.scaler = torch.GradScaler(device.type, enabled=device.type == "cuda" or has_second)

    def backward(self, loss: Tensor) -> None:
        self.scaler.scale(loss).backward()

    def step(self, rates: tuple[float, float]) -> None:
        """At these rates of the encoders and the head. Gradients that overflowed are skipped."""
        for optimiser in self.by_name.values():
            for group, rate in zip(optimiser.param_groups, rates, strict=True):
                group["lr"] = rate
            self.scaler.unscale_(optimiser)
            self.scaler.step(optimiser)
        self.scaler.update()
        self.by_name["optimiser"].zero_grad()

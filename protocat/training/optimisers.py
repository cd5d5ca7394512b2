"""One update of a task's encoders and head, with loss scaling and the recipe's weight decay."""

from typing import Any

import torch
from torch import Tensor, nn

from protocat.config import Recipe


def trainable(module: nn.Module) -> list[nn.Parameter]:
    return [parameter for parameter in module.parameters() if parameter.requires_grad]


def projections(head: nn.Module) -> list[nn.Parameter]:
    """The weights of its linear layers, which in a method make up its attention."""
    return [p for layer in head.modules() if isinstance(layer, nn.Linear) for p in trainable(layer)]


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
        # Once the training words are told apart, attention gets so little gradient that Adam
        # follows the decay instead, down to zero weights and a uniform map.
        spared = projections(head) if recipe.head_decay == "spare-attention" else []
        decayed = [p for p in trainable(head) if not any(p is other for other in spared)]

        def optimiser(encoder_weights: list[nn.Parameter]) -> torch.optim.Optimizer:
            groups: list[dict[str, Any]] = [
                {"params": encoder_weights},
                {"params": decayed},
                {"params": spared, "weight_decay": 0.0},
            ]
            return kind(groups, weight_decay=recipe.weight_decay, fused=True)

        self.by_name = {"optimiser": optimiser(trainable(encoders))}
        has_second = recipe.head_decay == "second-optimiser" and bool(trainable(head))
        if has_second:
            self.by_name["second_optimiser"] = optimiser([])
        # Also beside bfloat16, since autocast may run cuDNN's recurrent layers in float16.
        self.scaler = torch.GradScaler(device.type, enabled=device.type == "cuda" or has_second)

    def backward(self, loss: Tensor) -> None:
        self.scaler.scale(loss).backward()

    def step(self, encoder_rate: float, head_rate: float) -> None:
        """Gradients that overflowed are skipped."""
        rates = (encoder_rate, head_rate, head_rate)
        for optimiser in self.by_name.values():
            for group, rate in zip(optimiser.param_groups, rates, strict=True):
                group["lr"] = rate
            self.scaler.unscale_(optimiser)
            self.scaler.step(optimiser)
        self.scaler.update()
        self.by_name["optimiser"].zero_grad()

"""Dropout with a quicker mask. On a CPU, drawing torch's takes a third of a training step."""

import math

import torch
from torch import Tensor, nn

LEVELS = 2**16  # of a draw; one of the generator's numbers gives four


class Dropout(nn.Dropout):
    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and x.is_cpu and 0 < self.p < 1):
            return super().forward(x)
        numbers = torch.empty(math.ceil(x.numel() / 4), dtype=torch.int64).random_(-(2**63), None)
        draws = numbers.view(torch.int16)[: x.numel()].view(x.shape).to(x.dtype)
        return x * draws.ge_(LEVELS * (self.p - 0.5)).div_(1 - self.p)

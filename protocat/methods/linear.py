"""Wide projections, which are nearly all of a head's work at the paper's size."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

WORTH_IT = 2**24  # multiplications


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear`. As a 1x1 convolution it goes to oneDNN, which on AMD CPUs is 2.5 times MKL."""
    if x.is_cuda or x.dtype == torch.bfloat16 or x.numel() * len(weight) < WORTH_IT:
        return F.linear(x, weight, bias)
    picture = x.reshape(1, -1, 1, x.shape[-1]).contiguous().permute(0, 3, 1, 2)
    # The dilation changes nothing, but without it torch avoids oneDNN on a single thread.
    result = F.conv2d(picture, weight.contiguous()[:, :, None, None], bias, dilation=2)
    return result.permute(0, 2, 3, 1).reshape(*x.shape[:-1], -1)


class Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)

"""Wide projections, which are nearly all of a head's work at the paper's size."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from protocat.devices import IS_AMD, ONEDNN, has_bfloat16

# In multiplications.
WORTH_IT, WORTH_ROUNDING = 2**24, 2**30
SMALL_INPUT = 20_480  # values, up to which torch would convolve by a slow loop of its own


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear`. As a 1x1 convolution it goes to oneDNN, which on AMD CPUs is 2.5 times MKL.

    The widest layers train in bfloat16 where the CPU has it, which is twice as fast again.
    """
    work = x.numel() * len(weight)
    is_bfloat16 = x.dtype == torch.bfloat16 or torch.is_autocast_enabled("cpu")
    if x.is_cuda or is_bfloat16 or work < WORTH_IT:
        return F.linear(x, weight, bias)
    trains = weight.requires_grad and torch.is_grad_enabled()
    if trains and work >= WORTH_ROUNDING and has_bfloat16():
        with torch.autocast("cpu", torch.bfloat16):
            return F.linear(x, weight, bias).to(x.dtype)
    in_quick_products = ONEDNN.fp32_precision == "bf16"
    if not IS_AMD or in_quick_products or x.numel() <= SMALL_INPUT:
        return F.linear(x, weight, bias)
    picture = x.reshape(1, -1, 1, x.shape[-1]).contiguous().permute(0, 3, 1, 2)
    # The dilation changes nothing, but without it torch avoids oneDNN on a single thread.
    result = F.conv2d(picture, weight.contiguous()[:, :, None, None], bias, dilation=2)
    return result.permute(0, 2, 3, 1).reshape(*x.shape[:-1], -1)


class Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)

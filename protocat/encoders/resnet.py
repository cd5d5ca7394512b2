"""ResNet stages over pictures, or over sound laid out as a picture one row high."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

Pair = tuple[int, int]


class ConvNorm(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel: Pair, stride: int, padding: Pair) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False)
        self.conv.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.norm: nn.Module = nn.BatchNorm2d(outputs)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(self.conv(x))

    def he_normal(self, depth: int = 1) -> None:
        """By fan-out. `depth` is a third side of the kernel, for which input channels stand in."""
        height, width = self.conv.kernel_size
        fan_out = self.conv.out_channels * depth * height * width
        nn.init.normal_(self.conv.weight, std=(2 / fan_out) ** 0.5)

    def fold(self) -> None:
        if isinstance(self.norm, nn.BatchNorm2d):
            self.conv, self.norm = fuse_conv_bn_eval(self.conv, self.norm), nn.Identity()


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel: Pair, stride: int) -> None:
        super().__init__()
        padding = (kernel[0] // 2, kernel[1] // 2)
        self.first = ConvNorm(inputs, outputs, kernel, stride, padding)
        self.second = ConvNorm(outputs, outputs, kernel, 1, padding)
        same = stride == 1 and inputs == outputs
        self.shortcut = nn.Identity() if same else ConvNorm(inputs, outputs, (1, 1), stride, (0, 0))

    def forward(self, x: Tensor) -> Tensor:
        return self.second(self.first(x).relu_()).add_(self.shortcut(x)).relu_()


def he_normal(trunk: nn.Module) -> None:
    for layer in trunk.modules():
        if isinstance(layer, ConvNorm):
            layer.he_normal()


def stages(widths: Sequence[int], blocks: int, kernel: Pair) -> nn.Sequential:
    """A stage for each width. All but the first halve the resolution."""
    trunk, inputs = nn.Sequential(), widths[0]
    for stage, width in enumerate(widths):
        for block in range(blocks):
            trunk.append(Block(inputs, width, kernel, stride=2 if stage and not block else 1))
            inputs = width
    return trunk

"""Encoders turn a clip into one [frames, dim] embedding. Time is never pooled."""

import copy

from torch import Tensor, nn

from protocat.config import EncoderConfig
from protocat.encoders.backends import BACKENDS
from protocat.encoders.frontends import AudioFrontend, VideoFrontend
from protocat.encoders.resnet import ConvNorm


class Encoder(nn.Module):
    def __init__(self, stream: str, config: EncoderConfig, frames: int) -> None:
        super().__init__()
        self.dim = 2 * config.hidden
        self.frontend: nn.Module = (
            VideoFrontend(config) if stream == "video" else AudioFrontend(config, frames)
        )
        self.dropout = nn.Dropout(config.dropout)
        self.backend: nn.Module = BACKENDS[config.backend](config)

    def forward(self, clips: Tensor) -> Tensor:
        """[clips, frames, 88, 88] or [clips, samples] -> [clips, frames, dim]."""
        return self.backend(self.dropout(self.frontend(clips)))


def for_inference(module: nn.Module) -> nn.Module:
    """A copy in evaluation mode, with each batch norm folded into its convolution."""
    module = copy.deepcopy(module).eval()
    for layer in module.modules():
        if isinstance(layer, ConvNorm):
            layer.fold()
    return module

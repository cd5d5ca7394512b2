"""An encoder turns a clip into one [steps, dim] embedding.

It is a front end from the registry and, if it has one, a temporal back end.
"""

import copy
from typing import NamedTuple

import torch
from torch import Tensor, nn

from protocat.config import EncoderConfig, Layer
from protocat.encoders.backends import BACKENDS, width_of
from protocat.encoders.base import Frontend
from protocat.encoders.resnet import ConvNorm
from protocat.registry import frontend_path, load_class, own_file


class Shape(NamedTuple):
    """An encoder's steps in time, and the width of each of its layers, first to last."""

    steps: int
    layers: dict[str, int]

    @property
    def dim(self) -> int:
        return list(self.layers.values())[-1]


def frontend_class(stream: str, config: EncoderConfig) -> type[Frontend]:
    return load_class(frontend_path(stream, config), __name__)


def shape_of(stream: str, config: EncoderConfig, frames: int) -> Shape:
    steps, width = frontend_class(stream, config).shape(config, frames)
    backend = {"backend": width_of(config)} if config.has_backend else {}
    return Shape(steps, {"frontend": width} | backend)


class Encoder(nn.Module):
    """With `frontend=False`, the front end has been run already, and the input is its features."""

    def __init__(
        self, stream: str, config: EncoderConfig, frames: int, frontend: bool = True
    ) -> None:
        super().__init__()
        self.shape, self.config = shape_of(stream, config, frames), config
        self.dim = self.shape.dim
        self.layer: Layer = "backend"
        self.frontend: nn.Module = nn.Identity()
        if frontend:
            kind = frontend_class(stream, config)
            self.frontend = kind(config, frames, **config.options)  # type: ignore[arg-type]
        self.dropout = nn.Dropout(config.dropout if config.has_backend else 0)
        self.backend: nn.Module = nn.Identity()
        if config.has_backend:
            self.backend = BACKENDS[config.backend](config, self.shape.layers["frontend"])

    def read_at(self, layer: Layer) -> "Encoder":
        """The same weights, giving that layer. A front end keeps detail that a back end drops."""
        reader = copy.copy(self)
        reader.layer = layer
        return reader

    def forward(self, clips: Tensor) -> Tensor:
        """[clips, frames, 88, 88] or [clips, samples] -> [clips, steps, dim].

        Integers are clips as they are stored. Other numbers have been scaled already.
        """
        if isinstance(self.frontend, Frontend) and not clips.is_floating_point():
            clips = self.frontend.scale(clips)
        # A user's code may not expect bfloat16 of a CPU.
        is_rounded = torch.is_autocast_enabled("cpu") and not own_file(self.config.model)
        with torch.autocast("cpu", enabled=is_rounded):
            features = self.frontend(clips.float() if clips.dtype == torch.float16 else clips)
        if self.layer == "frontend" or not self.config.has_backend:
            return features
        embedding = self.backend(self.dropout(features))
        return torch.cat([features, embedding], dim=-1) if self.layer == "both" else embedding


def for_inference(module: nn.Module) -> nn.Module:
    """A copy in evaluation mode, with each batch norm folded into its convolution."""
    module = copy.deepcopy(module).eval()
    for layer in module.modules():
        if isinstance(layer, ConvNorm):
            layer.fold()
        elif isinstance(layer, Frontend):
            layer.stop_training()
    return module

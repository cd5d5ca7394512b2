"""Encoders and a few-shot method as one module, which is put together only here."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from torch import nn

from protocat.config import EncoderConfig
from protocat.encoders import Encoder
from protocat.encoders.depths import BothDepths
from protocat.methods.base import Method, Sizes
from protocat.methods.build import build
from protocat.weights import Weights


@dataclass(frozen=True)
class Architecture:
    """All that it takes to build a model for one modality."""

    base: int  # words
    frames: int
    encoders: Mapping[str, EncoderConfig]  # by stream
    method: str  # "module:Class"
    options: Mapping[str, Any] = field(default_factory=dict)
    both_depths: bool = False  # whether the method reads the front ends' features too

    @property
    def sizes(self) -> Sizes:
        sizes = Sizes.of(self.base, self.frames, self.encoders)
        return sizes if self.both_depths else replace(sizes, fronts={})


class Model(nn.Module):
    """A `head`, which is the method, and the `encoders` that it holds.

    What is frozen has been run already, and is left out: with `holds="head"` the input is
    embeddings, with "backend" the front ends' features, and with "all" the clips themselves.
    """

    def __init__(
        self,
        architecture: Architecture,
        temperature: float = 1.0,
        holds: Literal["head", "backend", "all"] = "all",
    ) -> None:
        super().__init__()
        streams, sizes = tuple(architecture.encoders), architecture.sizes
        options = {**architecture.options, "temperature": temperature}
        self.head: Method = build(architecture.method, streams, sizes, **options)
        self.architecture, self.encoders = architecture, nn.ModuleDict()
        if holds == "head":
            return
        for stream, config in architecture.encoders.items():
            self.encoders[stream] = encoder = Encoder(stream, config, architecture.frames)
            if holds == "backend":
                encoder.frontend = nn.Identity()

    def embedder(self, stream: str) -> nn.Module:
        """What turns this stream's clips into the method's input."""
        encoder: Any = self.encoders[stream]
        return BothDepths(encoder) if self.architecture.both_depths else encoder

    def load(self, *weights: Weights) -> None:
        """Fill the whole model. Later weights win, and what it does not hold is passed over."""
        given = {name: tensor for some in weights for name, tensor in some.items()}
        self.load_state_dict({name: given[name] for name in self.state_dict() if name in given})

"""Encoders and a few-shot method as one module, which is put together only here."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from torch import nn

from protocat.config import EncoderConfig, Trainable
from protocat.encoders import Encoder, shape_of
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
        shapes = {s: shape_of(s, config, self.frames) for s, config in self.encoders.items()}
        by_stream = {stream: (shape.steps, shape.dim) for stream, shape in shapes.items()}
        fronts = {
            stream: shape.layers["frontend"]
            for stream, shape in shapes.items()
            if self.both_depths and len(shape.layers) > 1
        }
        return Sizes(self.base, *next(iter(by_stream.values())), fronts, by_stream)


class Model(nn.Module):
    """A `head`, which is the method, and the `encoders` that it holds.

    What is frozen has been run already, and is left out. Where `holds` says "head" of a stream,
    its input is embeddings, with "backend" the front end's features, and otherwise the clips.
    """

    def __init__(
        self,
        architecture: Architecture,
        temperature: float = 1.0,
        holds: Mapping[str, Trainable] | None = None,
    ) -> None:
        super().__init__()
        streams, options = tuple(architecture.encoders), dict(architecture.options)
        options["temperature"] = temperature * options.get("temperature", 1)
        self.head: Method = build(architecture.method, streams, architecture.sizes, **options)
        self.architecture, self.encoders = architecture, nn.ModuleDict()
        for stream, config in architecture.encoders.items():
            if (part := holds[stream] if holds else "all") != "head":
                self.encoders[stream] = Encoder(stream, config, architecture.frames, part == "all")

    def embedder(self, stream: str) -> nn.Module:
        """What turns this stream's clips into the method's input."""
        encoder: Any = self.encoders[stream]
        return encoder.read_at("both" if self.architecture.both_depths else "backend")

    def load(self, *weights: Weights) -> None:
        """Fill the whole model. Later weights win, and what it does not hold is passed over."""
        given = {name: tensor for some in weights for name, tensor in some.items()}
        self.load_state_dict({name: given[name] for name in self.state_dict() if name in given})

"""A method's view of the corpus: what is frozen comes from files, and the rest is its own."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from safetensors.torch import load_file
from torch import Tensor, nn

from pipeline_steps.corpus import Corpus
from pipeline_steps.learning import ENCODER, pretrained
from pipeline_steps.shard_reader import clips_under
from pipeline_steps.step import Result
from protocat.config import CONDITIONS, STREAMS, EncoderConfig
from protocat.data.embedding import Embeddings, Rows
from protocat.devices import best_device
from protocat.encoders import Encoder
from protocat.methods.base import Method, Sizes
from protocat.methods.build import build
from protocat.training.metatraining import Part
from protocat.weights import load_weights


class Features:
    """`settings` are those of the run that trains the method."""

    def __init__(self, inputs: Mapping[str, Result], settings: dict[str, Any]) -> None:
        self.inputs, self.settings = inputs, settings
        self.corpus = Corpus(inputs["shards"])
        self.table = cache(self.open_table)

    def config(self, stream: str) -> dict[str, Any]:
        run = self.inputs.get(f"encoder/{stream}")
        return run.settings["encoder"] if run else self.settings["encoders"][stream]

    def open_table(self, part: str, stream: str, condition: str) -> Rows:
        if self.settings["trainable"] == "all":
            return clips_under(self.corpus, part, stream, condition)
        stored = self.inputs[f"{'clean' if condition == 'clean' else 'corrupted'}/{stream}"]
        return Embeddings.open(stored.file(f"{part}-{condition}.npy")).near(best_device())

    def part(self, part: str, modality: str, condition: str = "clean") -> Part:
        spoilt = CONDITIONS[condition].stream
        tables = {
            s: self.table(part, s, condition if s == spoilt else "clean") for s in STREAMS[modality]
        }
        return Part(self.corpus.labels(part), tables)

    def encoder(self, stream: str) -> Encoder:
        if run := self.inputs.get(f"encoder/{stream}"):
            return pretrained(run, self.corpus)
        return Encoder(stream, EncoderConfig(**self.config(stream)), self.corpus.frames)

    def unfrozen(self, modality: str) -> nn.ModuleDict:
        """The parts of the encoders that lie between the tables and the method."""
        if self.settings["trainable"] == "head":
            return nn.ModuleDict()
        encoders = {stream: self.encoder(stream) for stream in STREAMS[modality]}
        if self.settings["trainable"] == "backend":
            for encoder in encoders.values():
                encoder.frontend = nn.Identity()
        return nn.ModuleDict(encoders)

    def classifiers(self, modality: str) -> dict[str, Tensor]:
        states = {
            s: load_file(self.inputs[f"encoder/{s}"].file(ENCODER)) for s in STREAMS[modality]
        }
        return {s: state["head.weight"] for s, state in states.items() if "head.weight" in state}

    def sizes(self, modality: str) -> Sizes:
        encoders = {stream: EncoderConfig(**self.config(stream)) for stream in STREAMS[modality]}
        return Sizes.of(self.corpus.base, self.corpus.frames, encoders)

    def method(self, modality: str, temperature: float = 1.0) -> Method:
        options = self.settings["options"] | {"temperature": temperature}
        return build(self.settings["path"], STREAMS[modality], self.sizes(modality), **options)

    def trained(self, modality: str) -> tuple[Method, nn.ModuleDict]:
        run = self.inputs["trained"]
        method = self.method(modality, run.json("tuning.json")[modality]["temperature"])
        encoders = self.unfrozen(modality)
        load_weights(
            nn.ModuleDict({"head": method, "encoders": encoders}),
            run.file(f"{modality}.safetensors"),
        )
        return method.to(best_device()).eval(), encoders.eval()

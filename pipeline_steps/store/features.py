"""A method's view of the corpus: what is frozen comes from files, and the rest is its model."""

from collections.abc import Mapping
from functools import cache

from torch import Tensor

from pipeline_steps.specs.train import EncoderSpec, MethodSpec, Trainable
from pipeline_steps.store.clips import clips_of
from pipeline_steps.store.encoders import ENCODER
from pipeline_steps.store.manifest import Result
from pipeline_steps.store.split import Split
from protocat.config import CONDITIONS, STREAMS, EncoderConfig
from protocat.data.embedding import Embeddings, Rows
from protocat.devices import best_device
from protocat.methods import METHODS
from protocat.model import Architecture, Model
from protocat.training.metatraining import Part
from protocat.weights import Weights, read_weights


class Features:
    """`spec` is that of the run that trains the method, which by default is among the inputs."""

    def __init__(self, inputs: Mapping[str, Result], spec: MethodSpec | None = None) -> None:
        self.inputs, self.spec = inputs, spec or inputs["trained"].spec(MethodSpec)
        self.split = Split(inputs)
        self.table = cache(self.open_table)

    def open_table(self, part: str, stream: str, condition: str) -> Rows:
        if self.spec.trainable == "all":
            return clips_of(self.split, part, stream, condition)
        kind = "clean" if condition == "clean" else "corrupted"
        path = self.inputs[f"embeddings/{kind}/{stream}"].file(f"{part}-{condition}.npy")
        return Embeddings.open(path).near(best_device())

    def part(self, part: str, modality: str, condition: str = "clean") -> Part:
        corrupted = CONDITIONS[condition].stream
        tables = {
            stream: self.table(part, stream, condition if stream == corrupted else "clean")
            for stream in STREAMS[modality]
        }
        return Part(self.split.labels(part), tables, self.split.speakers(part))

    def encoder_config(self, stream: str) -> EncoderConfig:
        if self.spec.encoders:
            return self.spec.encoders[stream]
        return self.inputs[f"encoder/{stream}"].spec(EncoderSpec).encoder

    def pretrained_weights(self, stream: str, prefix: str, renamed: str = "") -> Weights:
        run = self.inputs.get(f"encoder/{stream}")
        return read_weights(run.file(ENCODER), prefix, renamed) if run else {}

    def classifiers(self, modality: str) -> dict[str, Tensor]:
        """Of the base words, from pre-training: [base, dim] for each stream that has one."""
        heads = {stream: self.pretrained_weights(stream, "head.") for stream in STREAMS[modality]}
        return {stream: head["weight"] for stream, head in heads.items() if head}

    def untrained(
        self, modality: str, temperature: float = 1.0, holds: Trainable | None = None
    ) -> Model:
        """A new head, with the pre-trained weights of those parts of the encoders that train."""
        architecture = Architecture(
            self.split.base,
            self.split.frames,
            {stream: self.encoder_config(stream) for stream in STREAMS[modality]},
            self.spec.path,
            self.spec.options,
            METHODS[self.spec.method].both_depths,
        )
        model = Model(architecture, temperature, holds or self.spec.trainable)
        encoders = (
            self.pretrained_weights(s, "encoders.", f"encoders.{s}.") for s in model.encoders
        )
        model.load(model.state_dict(), *encoders)
        return model

    def temperature(self, modality: str) -> float:
        return self.inputs["trained"].json("tuning.json")[modality]["temperature"]

    def trained(self, modality: str) -> Model:
        model = self.untrained(modality, self.temperature(modality))
        model.load_state_dict(read_weights(self.inputs["trained"].file(f"{modality}.safetensors")))
        model.head.to(best_device())
        return model.eval()

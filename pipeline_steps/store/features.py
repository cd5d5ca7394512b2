"""A method's view of the corpus: what is frozen comes from files, and the rest is its model."""

from collections.abc import Mapping
from functools import cache

from torch import Tensor

from pipeline_steps.plugins import method_entry
from pipeline_steps.specs.train import EncoderSpec, MethodSpec
from pipeline_steps.store.clips import clips_of
from pipeline_steps.store.encoders import ENCODER, stored_features
from pipeline_steps.store.manifest import Result
from pipeline_steps.store.split import Split
from protocat.config import CONDITIONS, STREAMS, EncoderConfig, Trainable
from protocat.data.embedding import Rows
from protocat.devices import best_device
from protocat.model import Architecture, Model
from protocat.training.metatraining import Part
from protocat.weights import read_weights


class Features:
    """`spec` is that of the run that trains the method, which by default is among the inputs."""

    def __init__(self, inputs: Mapping[str, Result], spec: MethodSpec | None = None) -> None:
        self.inputs, self.spec = inputs, spec or inputs["trained"].spec(MethodSpec)
        self.split = Split(inputs)
        self.table, self.encoder_config = cache(self.open_table), cache(self.read_config)

    def trained_part(self, stream: str) -> Trainable:
        return self.encoder_config(stream).trained_part(self.spec.trainable)

    def open_table(self, part: str, stream: str, condition: str) -> Rows:
        if self.trained_part(stream) == "all":
            return clips_of(self.split, part, stream, condition)
        kind = "clean" if condition == "clean" else "corrupted"
        return stored_features(self.inputs[f"embeddings/{kind}/{stream}"], part, condition)

    def part(self, part: str, modality: str, condition: str = "clean") -> Part:
        corrupted = CONDITIONS[condition].stream
        tables = {
            stream: self.table(part, stream, condition if stream == corrupted else "clean")
            for stream in STREAMS[modality]
        }
        return Part(self.split.labels(part), tables, self.split.speakers(part))

    def read_config(self, stream: str) -> EncoderConfig:
        if self.spec.encoders:
            return self.spec.encoders[stream]
        return self.inputs[f"encoder/{stream}"].spec(EncoderSpec).encoder

    def classifiers(self, modality: str) -> dict[str, Tensor]:
        """Of the base words, from pre-training: [base, dim] for each stream that has one."""
        heads = {
            stream: read_weights(self.inputs[f"encoder/{stream}"].file(ENCODER), "head.")
            for stream in STREAMS[modality]
        }
        return {stream: head["weight"] for stream, head in heads.items() if head}

    def untrained(self, modality: str, temperature: float = 1.0, whole: bool = False) -> Model:
        """A new head, with the pre-trained encoders: `whole`, or those parts that train."""
        architecture = Architecture(
            self.split.base,
            self.split.frames,
            {stream: self.encoder_config(stream) for stream in STREAMS[modality]},
            self.spec.path,
            self.spec.options,
            method_entry(self.spec.method).both_depths,
        )
        holds = {stream: self.trained_part(stream) for stream in STREAMS[modality]}
        model = Model(architecture, temperature, None if whole else holds)
        encoders = (
            read_weights(run.file(ENCODER), "encoders.", f"encoders.{stream}.")
            for stream in model.encoders
            for role in (f"encoder/frontend/{stream}", f"encoder/{stream}")
            if (run := self.inputs.get(role))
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

"""The jobs that train, for one corpus, seed and class split."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pipeline_steps.graph.jobs import Job
from pipeline_steps.graph.shard_sets import ShardSets
from pipeline_steps.specs.base import Spec, converter
from pipeline_steps.specs.evaluate import Case
from pipeline_steps.specs.prepare import Check
from pipeline_steps.specs.train import (
    Embed,
    EncoderSpec,
    FitToNoise,
    ImportEncoder,
    ImportModel,
    Layer,
    Metatrain,
    Pretrain,
    Start,
    Trainable,
)
from pipeline_steps.store import format1
from pipeline_steps.store.hashing import fingerprint
from pipeline_steps.store.starting_model import read_json
from protocat.config import CONDITIONS, STREAMS, EncoderConfig, EpisodeShape
from protocat.errors import InputError
from protocat.methods import METHODS

# White noise is held back, to show what happens under a noise that nothing was fitted to.
FITTING_CONDITIONS = [
    name for name in CONDITIONS if CONDITIONS[name].kind not in ("clean", "white")
]
Inputs = dict[str, Job]


def frozen_layer(method: str, trainable: Trainable) -> Layer:
    """Which output of the frozen part of the encoders a method reads."""
    if METHODS[method].both_depths:
        return "both"
    return "backend" if trainable == "head" else "frontend"


def streams_of(modalities: Sequence[str]) -> list[str]:
    return sorted({stream for modality in modalities for stream in STREAMS[modality]})


def starting_point(bundle: Path, stream: str) -> dict[str, Any]:
    """A bundle's encoder brings its own architecture."""
    card = read_json(bundle / "model.json")
    for modality, head in card["heads"].items():
        if stream in STREAMS[modality]:
            values = format1.ENCODER | card["encoders"][stream]
            config = converter(EncoderConfig).validate_python(values)
            start = Start(modality, head["sha256"])
            return {"encoder": config, "start": start, "start_from": bundle}
    raise InputError(
        f"start_from: {bundle} has no encoder for {stream}; "
        f"set `modalities` to {', '.join(card['heads'])}"
    )


class Training:
    def __init__(self, shard_sets: ShardSets, seed: int, split: int) -> None:
        self.graph, self.settings = shard_sets.graph, shard_sets.settings
        self.corpus, self.record, self.seed = shard_sets.corpus, shard_sets.record, seed
        self.shards = shard_sets.shards(split)
        self.split = shard_sets.split(self.shards, split)
        self.checkpoints: dict[Any, Path] = self.settings.checkpoints.get(self.corpus, {})
        self.main_case = self.case(self.settings.ways, self.settings.shots, self.settings.episodes)
        self.checked = {"check": self.check([self.main_case])}

    def add(self, spec: Spec, label: str, inputs: Inputs) -> Job:
        data = {"shards": self.shards, "split": self.split}
        return self.graph.add(spec, f"{self.corpus}/{label}", data | inputs)

    def case(self, ways: int, shots: int, episodes: int, condition: str = "clean") -> Case:
        shape = EpisodeShape(ways, shots, self.settings.queries, self.settings.speakers)
        return Case(shape, episodes, condition)

    def check(self, cases: list[Case]) -> Job:
        settings = self.settings
        spec = Check(
            testing=[case.shape for case in cases],
            training=list(dict.fromkeys(settings.recipe(name).shape for name in settings.methods)),
            fewest_queries=settings.fewest_queries,
            published_only=bool(self.checkpoints) and not settings.allow_other_split,
        )
        return self.add(spec, "check", {})

    def checkpoint(self, name: str) -> dict[str, Any]:
        if not (path := self.checkpoints[name]).is_file():
            raise InputError(f"checkpoints: {path} is not a file")
        return {"checkpoint": fingerprint(path.parent, [path], self.record), "file": path}

    def encoder(self, stream: str, backend: str | None = None) -> Job:
        config = self.settings.encoder(stream, backend)
        label = f"encoder-{stream}-{config.backend}"
        values: dict[str, Any] = {"stream": stream, "encoder": config}
        is_common = config == self.settings.encoder(stream)
        if is_common and stream in self.checkpoints:
            spec = ImportEncoder(**values, **self.checkpoint(stream))
            return self.add(spec, label, self.checked)
        if is_common and self.settings.start_from:
            values |= starting_point(self.settings.start_from, stream)
        recipe = self.settings.pretrain
        return self.add(Pretrain(**values, recipe=recipe, seed=self.seed), label, self.checked)

    def embedded(self, encoder: Job, layer: Layer, parts: list[str], conditions: list[str]) -> Job:
        assert isinstance(encoder.spec, EncoderSpec)
        stream = encoder.spec.stream
        spec = Embed(stream=stream, layer=layer, parts=parts, conditions=conditions)
        return self.add(spec, f"embeddings-{stream}", {"encoder": encoder})

    def features(self, method: str, trainable: Trainable, streams: list[str]) -> Inputs:
        """The encoders, and the output of whatever part of them stays frozen."""
        inputs, layer = {}, frozen_layer(method, trainable)
        for stream in streams:
            inputs[f"encoder/{stream}"] = encoder = self.encoder(stream, METHODS[method].backend)
            if trainable != "all":
                clean = self.embedded(encoder, layer, ["train", "val", "test"], ["clean"])
                inputs[f"embeddings/clean/{stream}"] = clean
        return inputs

    def corrupted(self, inputs: Inputs, parts: list[str], conditions: list[str]) -> Inputs:
        """The same frozen features as in `inputs`, under those conditions that touch them."""
        jobs = {}
        for clean in inputs.values():
            if not isinstance(spec := clean.spec, Embed):
                continue
            if touching := [name for name in conditions if CONDITIONS[name].stream == spec.stream]:
                job = self.embedded(clean.inputs["encoder"], spec.layer, parts, touching)
                jobs[f"embeddings/corrupted/{spec.stream}"] = job
        return jobs

    def trained(self, method: str, variant: dict[str, Any] | None = None) -> Job:
        entry, settings, label = METHODS[method], self.settings, f"train-{method}"
        modalities = settings.modalities if variant is None else ["audio-visual"]
        trainable = settings.trainable if entry.trains_encoders else "head"
        values: dict[str, Any] = {
            "method": method,
            "path": entry.path,
            "options": entry.options | (variant or {}),
            "modalities": modalities,
            "trainable": trainable,
            "seed": self.seed,
        }
        streams = streams_of(modalities)
        if method in self.checkpoints:
            values |= {"trainable": "all", "encoders": {s: settings.encoder(s) for s in streams}}
            imported = ImportModel(**values, **self.checkpoint(method))
            return self.add(imported, label, self.checked)
        values |= {"recipe": settings.recipe(method), "layer": frozen_layer(method, trainable)}
        inputs = self.checked | self.features(method, trainable, streams)
        if not entry.noisy_validation:
            return self.add(Metatrain(**values, tuning=settings.tuning), label, inputs)
        inputs |= self.corrupted(inputs, ["train", "val"], FITTING_CONDITIONS)
        return self.add(FitToNoise(**values, conditions=FITTING_CONDITIONS), label, inputs)

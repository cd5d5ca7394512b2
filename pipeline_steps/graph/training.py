"""The jobs that train, for one corpus, seed and class split."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from pipeline_steps import plugins
from pipeline_steps.graph.jobs import Job
from pipeline_steps.graph.origins import origin
from pipeline_steps.graph.shard_sets import ShardSets
from pipeline_steps.specs.base import Spec
from pipeline_steps.specs.evaluate import Case
from pipeline_steps.specs.prepare import Check
from pipeline_steps.specs.train import (
    Candidate,
    Distil,
    Embed,
    EncoderSpec,
    FitToNoise,
    ImportEncoder,
    ImportModel,
    Metatrain,
    Pretrain,
    TrainBackend,
    TryOut,
)
from pipeline_steps.store.hashing import fingerprint
from protocat.config import (
    CONDITIONS,
    STREAMS,
    EncoderConfig,
    EpisodeShape,
    Layer,
    MetaRecipe,
    PretrainingRecipe,
    Trainable,
)
from protocat.errors import InputError
from protocat.files import checksum
from protocat.methods import Entry
from protocat.registry import own_file

# The others are held back, to show what happens under a condition that nothing was fitted to.
FITTING_CONDITIONS = [
    name for name in CONDITIONS if CONDITIONS[name].kind in ("babble", "covered", "late")
]
# A front end's own run does not depend on these settings.
NO_BACKEND: dict[str, Any] = {
    name: getattr(EncoderConfig, name)
    for name in ("add_backend", "backend", "hidden", "layers", "dropout")
}
Inputs = dict[str, Job]


def frozen_layer(method: str, trainable: Trainable) -> Layer:
    """Which output of the frozen part of the encoders a method reads."""
    if plugins.method_entry(method).both_depths:
        return "both"
    return "backend" if trainable == "head" else "frontend"


def streams_of(modalities: Sequence[str]) -> list[str]:
    return sorted({stream for modality in modalities for stream in STREAMS[modality]})


def label_of(spec: EncoderSpec) -> str:
    return f"encoder-{spec.stream}-{spec.encoder.name}"


class Training:
    def __init__(self, shard_sets: ShardSets, seed: int, split: int) -> None:
        self.graph, self.settings = shard_sets.graph, shard_sets.settings
        self.corpus, self.record, self.seed = shard_sets.corpus, shard_sets.record, seed
        self.shards = shard_sets.shards(split)
        self.split = shard_sets.split(self.shards, split)
        self.checkpoints: dict[Any, Path] = self.settings.checkpoints.get(self.corpus, {})
        self.main_case = self.case(self.settings.ways, self.settings.shots, self.settings.episodes)
        self.entry, self.origin = cache(self.find_entry), cache(self.find_origin)
        self.checked = {"check": self.try_out(self.check([self.main_case]))}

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
        streams = [name] if name in STREAMS else streams_of(self.settings.modalities)
        for stream in streams:
            if self.settings.encoder(stream).model != "resnet":
                raise InputError(f"checkpoints: {path} needs `{stream}: {{model: resnet}}`")
        return {"checkpoint": fingerprint(path.parent, [path], self.record), "file": path}

    def try_out(self, check: Job) -> Job:
        """What training waits for: the check, and a trial of any code or options of the user's."""
        settings, methods = self.settings, {}
        for name in settings.methods:
            entry = self.entry(name)
            if own_file(entry.path) or settings.method_options.get(name):
                methods[name] = Candidate(entry.path, entry.options, entry.both_depths)
        encoders = {s: self.origin(s)["encoder"] for s in streams_of(settings.modalities)}
        if not methods and not any(own_file(e.model) or e.options for e in encoders.values()):
            return check
        spec = TryOut(encoders=encoders, methods=methods, modalities=settings.modalities)
        return self.add(spec, "try-out", {"check": check})

    def find_entry(self, method: str) -> Entry:
        entry, options = plugins.method_entry(method), self.settings.method_options.get(method, {})
        return replace(entry, options=entry.options | plugins.typed(options))

    def find_origin(self, stream: str) -> dict[str, Any]:
        bundle = None if stream in self.checkpoints else self.settings.start_from
        return origin(stream, self.settings.encoder(stream), bundle, self.record)

    def encoder(self, stream: str, backend: Any = None) -> Job:
        """The common encoder, or its front end under another back end."""
        values, asked = self.origin(stream), self.settings.encoder(stream)
        config: EncoderConfig = values["encoder"]
        if config.pretrained and stream not in self.checkpoints:
            return self.pretrained_encoder(stream, backend)
        if backend and (backend != asked.backend or not config.has_backend):
            # From scratch: a ResNet is then sized by the settings, and not by `start_from`.
            is_ours = config.model == "resnet"
            config = (
                replace(asked, model="resnet") if is_ours else replace(config, add_backend=True)
            )
            values = {"encoder": replace(config, backend=backend)}
        elif stream in self.checkpoints:
            imported = ImportEncoder(stream=stream, encoder=config, **self.checkpoint(stream))
            return self.add(imported, label_of(imported), self.checked)
        spec = Pretrain(stream=stream, **values, recipe=self.settings.pretrain, seed=self.seed)
        return self.add(spec, label_of(spec), self.checked)

    def pretrained_encoder(self, stream: str, backend: Any) -> Job:
        """The front end has a run of its own, and every back end trains on its stored features."""
        values, recipe = self.origin(stream), self.settings.pretrain
        config: EncoderConfig = values["encoder"]
        front: dict[str, Any] = values | {"encoder": replace(config, **NO_BACKEND)}
        if config.fine_tune:
            front |= {"recipe": replace(recipe, rate=config.fine_tune_rate), "seed": self.seed}
        else:
            front |= {"recipe": PretrainingRecipe(epochs=0), "seed": 0}
        spec: EncoderSpec = Pretrain(stream=stream, **front)
        if config.model == "lips" and "start" not in front:
            teacher = checksum(Path(str(files("protocat.recognition") / "starter.safetensors")))
            spec = Distil(stream=stream, encoder=front["encoder"], teacher=teacher, seed=self.seed)
        frontend = self.add(spec, label_of(spec), self.checked)
        if not backend and not config.has_backend:
            return frontend
        if backend and (backend != config.backend or not config.has_backend):
            sizes = {name: getattr(self.settings.encoder(stream), name) for name in NO_BACKEND}
            sizes |= {"backend": backend, "add_backend": True}
            values = {"encoder": replace(config, **sizes)}
        spec = TrainBackend(stream=stream, **values, recipe=recipe, seed=self.seed)
        inputs = {"encoder": frontend, "embeddings": self.embedded(frontend, "backend")}
        return self.add(spec, label_of(spec), self.checked | inputs)

    def embedded(
        self,
        encoder: Job,
        layer: Layer,
        parts: Sequence[str] = ("train", "val", "test"),
        conditions: Sequence[str] = ("clean",),
    ) -> Job:
        assert isinstance(encoder.spec, EncoderSpec)
        stream, inputs = encoder.spec.stream, {"encoder": encoder}
        if frontend := encoder.inputs.get("encoder"):
            inputs["embeddings"] = self.embedded(frontend, "backend", parts, conditions)
        if not encoder.spec.encoder.has_backend:  # its layers are one
            layer = "backend"
        spec = Embed(stream=stream, layer=layer, parts=list(parts), conditions=list(conditions))
        return self.add(spec, f"embeddings-{stream}", inputs)

    def features(self, method: str, trainable: Trainable, streams: list[str]) -> Inputs:
        """The encoders, and the output of whatever part of them stays frozen."""
        inputs = {}
        for stream in streams:
            inputs[f"encoder/{stream}"] = encoder = self.encoder(stream, self.entry(method).backend)
            if frontend := encoder.inputs.get("encoder"):
                inputs[f"encoder/frontend/{stream}"] = frontend
            assert isinstance(encoder.spec, EncoderSpec)
            if (part := encoder.spec.encoder.trained_part(trainable)) != "all":
                clean = self.embedded(encoder, frozen_layer(method, part))
                inputs[f"embeddings/clean/{stream}"] = clean
        return inputs

    def recipe(self, method: str, trainable: Trainable, streams: list[str]) -> MetaRecipe:
        """A rate that suits our encoders would wipe out what a pre-trained one knows."""
        recipe, configs = self.settings.recipe(method), [self.origin(s)["encoder"] for s in streams]
        limits = [c.fine_tune_rate for c in configs if c.pretrained and c.fine_tune]
        return replace(recipe, rate=min([recipe.rate, *limits])) if trainable == "all" else recipe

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
        entry, settings, label = self.entry(method), self.settings, f"train-{method}"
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
        values["recipe"] = self.recipe(method, trainable, streams)
        values["layer"] = frozen_layer(method, trainable)
        inputs = self.checked | self.features(method, trainable, streams)
        if not entry.noisy_validation:
            return self.add(Metatrain(**values, tuning=settings.tuning), label, inputs)
        inputs |= self.corrupted(inputs, ["train", "val"], FITTING_CONDITIONS)
        return self.add(FitToNoise(**values, conditions=FITTING_CONDITIONS), label, inputs)

"""The specs of train.smk."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pipeline_steps.specs.base import Spec, unkeyed
from pipeline_steps.store.places import RUNS
from protocat.config import EncoderConfig, MetaRecipe, Modality, PretrainingRecipe

Trainable = Literal["head", "backend", "all"]
Layer = Literal["frontend", "backend", "both"]
EMBED = "pipeline_steps.train.embed"


def method_module(path: str) -> str:
    return f"protocat.methods.{path.partition(':')[0]}"


@dataclass(frozen=True)
class Start:
    """The weights, in a model bundle, that pre-training starts from."""

    modality: str
    sha256: str


@dataclass(frozen=True, kw_only=True)
class EncoderSpec(Spec):
    home = RUNS
    stream: str
    encoder: EncoderConfig


@dataclass(frozen=True, kw_only=True)
class Pretrain(EncoderSpec):
    step, trains = "train.pretrain", True
    user_names = {"recipe": "pretrain", "encoder": "{stream}", "start": "start_from"}
    recipe: PretrainingRecipe
    seed: int
    start: Start | None = None
    start_from: Path | None = unkeyed()


@dataclass(frozen=True, kw_only=True)
class ImportEncoder(EncoderSpec):
    step = "train.import_encoder"
    checkpoint: str  # its fingerprint
    file: Path | None = unkeyed()


@dataclass(frozen=True, kw_only=True)
class Embed(Spec):
    step = "train.embed"
    stream: str
    layer: Layer
    parts: list[str]
    conditions: list[str]


@dataclass(frozen=True, kw_only=True)
class MethodSpec(Spec):
    home = RUNS
    user_names = {"recipe": "meta"}
    method: str
    path: str
    options: dict[str, Any]
    modalities: list[Modality]
    trainable: Trainable
    seed: int
    encoders: dict[str, EncoderConfig] | None = None  # where no runs of their own hold them

    def modules(self) -> list[str]:
        return [*super().modules(), method_module(self.path), EMBED]


@dataclass(frozen=True, kw_only=True)
class Metatrain(MethodSpec):
    step, trains = "train.metatrain", True
    layer: Layer  # of the embeddings that it reads, if it reads any
    recipe: MetaRecipe
    tuning: int


@dataclass(frozen=True, kw_only=True)
class FitToNoise(MethodSpec):
    step, trains = "train.fit_to_noise", True
    layer: Layer
    recipe: MetaRecipe
    conditions: list[str]


@dataclass(frozen=True, kw_only=True)
class ImportModel(MethodSpec):
    step = "train.import_model"
    checkpoint: str
    file: Path | None = unkeyed()


STEPS = (Pretrain, ImportEncoder, Embed, Metatrain, FitToNoise, ImportModel)

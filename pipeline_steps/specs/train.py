"""The specs of train.smk."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipeline_steps.specs.base import Spec, unkeyed
from pipeline_steps.store.places import RUNS
from protocat.config import EncoderConfig, Layer, MetaRecipe, Modality, PretrainingRecipe, Trainable
from protocat.registry import frontend_path, module_of

EMBED = "pipeline_steps.train.embed"


def method_module(path: str) -> str:
    return module_of(path, "protocat.methods")


def encoder_modules(encoders: dict[str, EncoderConfig]) -> list[str]:
    return [module_of(frontend_path(*item), "protocat.encoders") for item in encoders.items()]


@dataclass(frozen=True)
class Candidate:
    """A method to try out."""

    path: str
    options: dict[str, Any]
    both_depths: bool


@dataclass(frozen=True, kw_only=True)
class TryOut(Spec):
    step = "train.try_out"
    encoders: dict[str, EncoderConfig]
    methods: dict[str, Candidate]
    modalities: list[Modality]

    def modules(self) -> list[str]:
        methods = [method_module(method.path) for method in self.methods.values()]
        return [*super().modules(), *methods, *encoder_modules(self.encoders)]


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

    def modules(self) -> list[str]:
        return [*super().modules(), *encoder_modules({self.stream: self.encoder})]


@dataclass(frozen=True, kw_only=True)
class Pretrain(EncoderSpec):
    step, trains = "train.pretrain", True
    user_names = {"recipe": "pretrain", "encoder": "{stream}", "start": "start_from"}
    recipe: PretrainingRecipe
    seed: int
    start: Start | None = None
    start_from: Path | None = unkeyed()
    weights: Path | None = unkeyed()  # of a hub encoder, whose revision says what they are


@dataclass(frozen=True, kw_only=True)
class TrainBackend(Pretrain):
    step = "train.train_backend"

    def modules(self) -> list[str]:
        return [*super().modules(), EMBED]


@dataclass(frozen=True, kw_only=True)
class Distil(EncoderSpec):
    step, trains = "train.distil", True
    user_names = {"encoder": "{stream}"}
    teacher: str  # the checksum of the starter model's weights
    seed: int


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
        encoders = encoder_modules(self.encoders or {})
        return [*super().modules(), method_module(self.path), *encoders, EMBED]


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


STEPS = (
    TryOut,
    Pretrain,
    Distil,
    ImportEncoder,
    TrainBackend,
    Embed,
    Metatrain,
    FitToNoise,
    ImportModel,
)

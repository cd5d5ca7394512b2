"""What each step is told: one typed record for each rule, from which the job's key is made."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import TypeAdapter

from pipeline_steps.store.places import CACHE, RECEIPTS, RUNS, SHARDS
from protocat.config import EncoderConfig, EpisodeShape, MetaRecipe, Modality, PretrainingRecipe

Trainable = Literal["head", "backend", "all"]
Layer = Literal["frontend", "backend", "both"]
Figures = tuple[float | None, float | None, float | None]  # base, novel, H-mean
EMBED = "pipeline_steps.train.embed"


def unkeyed(default: Any = None) -> Any:
    """A field that shapes no result, such as a path. It is in no key and in no manifest."""
    return field(default=default, compare=False)


converter: Callable[[type], TypeAdapter] = cache(TypeAdapter)


def method_module(path: str) -> str:
    return f"protocat.methods.{path.partition(':')[0]}"


@dataclass(frozen=True, kw_only=True)
class Spec:
    step: ClassVar[str]  # its module in pipeline_steps, the last part of which names the rule
    home: ClassVar[Path] = CACHE
    user_names: ClassVar[dict[str, str]] = {}  # for the fields that users know by another name
    trains: ClassVar[bool] = False

    @classmethod
    def rule(cls) -> str:
        return cls.step.rpartition(".")[2]

    @classmethod
    def parse(cls, values: dict[str, Any]) -> Self:
        return converter(cls).validate_python(values)

    def as_json(self) -> dict[str, Any]:
        return converter(type(self)).dump_python(self, mode="json")

    def keyed(self) -> dict[str, Any]:
        values = self.as_json()
        return {field.name: values[field.name] for field in fields(self) if field.compare}

    def modules(self) -> list[str]:
        """Where the job's code starts: the step, and what it loads by name."""
        return [f"pipeline_steps.{self.step}"]


@dataclass(frozen=True, kw_only=True)
class CorpusSpec(Spec):
    corpus: str
    selection: dict[str, Any]  # the corpus's options that shape this result
    options: dict[str, Any] | None = unkeyed()  # all of them
    max_skipped: float = unkeyed(0.0)
    user_names = {"selection": "{corpus}"}


@dataclass(frozen=True, kw_only=True)
class Acquire(CorpusSpec):
    step = "prepare.acquire"


@dataclass(frozen=True, kw_only=True)
class ListClips(CorpusSpec):
    step = "prepare.clip_table"


@dataclass(frozen=True, kw_only=True)
class WriteShards(CorpusSpec):
    step, home = "prepare.write_shards", SHARDS
    version: int  # stands in the key for the code, so that an upgrade keeps a lab's shards
    data_version: int
    crop: float
    landmarks: str | None
    recordings: str | None  # their fingerprint, for a corpus whose recordings come and go

    def modules(self) -> list[str]:
        from pipeline_steps.corpora import CORPORA

        adapter = CORPORA[self.corpus]
        return [*super().modules(), adapter.__module__, adapter.reader]


@dataclass(frozen=True, kw_only=True)
class SplitClasses(CorpusSpec):
    step, home = "prepare.split", RUNS
    user_names = {"selection": "{corpus}", "seen": "start_from"}
    split: int
    stored: bool  # whether to take the split that a shard set of format 1 was written with
    seen: str | None = None  # a hash of what the starting model was trained on
    start_from: Path | None = unkeyed()

    def modules(self) -> list[str]:
        from pipeline_steps.corpora import CORPORA

        return [*super().modules(), CORPORA[self.corpus].splitter]


@dataclass(frozen=True, kw_only=True)
class Check(Spec):
    step = "prepare.check"
    testing: list[EpisodeShape]
    training: list[EpisodeShape]
    fewest_queries: int | None
    published_only: bool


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


@dataclass(frozen=True)
class Case:
    """One kind of test episode."""

    shape: EpisodeShape
    episodes: int
    condition: str = "clean"


@dataclass(frozen=True, kw_only=True)
class TrainedSpec(Spec):
    """A step that loads trained methods."""

    paths: list[str]

    def modules(self) -> list[str]:
        return [*super().modules(), *map(method_module, self.paths), EMBED]


@dataclass(frozen=True, kw_only=True)
class Evaluate(TrainedSpec):
    step, home = "evaluate.evaluate", RUNS
    user_names = {"cases.0.shape": "", "cases.0": ""}
    cases: list[Case]
    calibration_episodes: int


@dataclass(frozen=True, kw_only=True)
class Attention(TrainedSpec):
    step = "evaluate.attention"
    modality: Modality


@dataclass(frozen=True, kw_only=True)
class Export(TrainedSpec):
    step = "evaluate.export"
    candidates: list[str]
    modality: Modality  # whose validation score chooses among them
    shape: EpisodeShape
    episodes: int


@dataclass(frozen=True, kw_only=True)
class Publish(Spec):
    """A step whose files have fixed names under results/."""

    home = RECEIPTS


@dataclass(frozen=True, kw_only=True)
class TableSpec(Publish):
    main_modality: Modality
    reported: dict[str, dict[str, Figures]]  # the paper's figures, by corpus and "ROW/MODALITY"


@dataclass(frozen=True, kw_only=True)
class Table1(TableSpec):
    step = "publish.table1"


@dataclass(frozen=True, kw_only=True)
class Table2(TableSpec):
    step = "publish.table2"
    ablations: dict[str, dict[str, Any]]


@dataclass(frozen=True, kw_only=True)
class Report(TableSpec):
    step = "publish.report"
    ablations: dict[str, dict[str, Any]]
    show_licensed_crops: bool


@dataclass(frozen=True, kw_only=True)
class SweepTable(Publish):
    step = "publish.sweep"


@dataclass(frozen=True, kw_only=True)
class RobustnessTable(Publish):
    step = "publish.robustness"


@dataclass(frozen=True, kw_only=True)
class PublishModel(Publish):
    step = "publish.publish_model"


# By rule, in the order of the flow.
SPECS: dict[str, type[Spec]] = {
    kind.rule(): kind
    for kind in (
        *(Acquire, ListClips, WriteShards, SplitClasses, Check),
        *(Pretrain, ImportEncoder, Embed, Metatrain, FitToNoise, ImportModel),
        *(Evaluate, Attention, Export),
        *(Table1, Table2, SweepTable, RobustnessTable, Report, PublishModel),
    )
}

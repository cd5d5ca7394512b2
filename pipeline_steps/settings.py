"""Every setting, validated once: the preset, under params.yaml, under `--config`."""

import difflib
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
    model_validator,
)
from ruamel.yaml import YAML, YAMLError

from pipeline_steps import PROJECT
from pipeline_steps.corpora import CORPORA
from protocat.config import CONDITIONS, EncoderConfig, MetaRecipe, Modality, PretrainingRecipe
from protocat.errors import InputError
from protocat.methods import METHODS

PRESETS = PROJECT / "workflow" / "presets"
Item = TypeVar("Item")


def as_list(value: Any) -> Any:
    """Accept `a` and `a,b`, as typed after `--config`, for `[a]` and `[a, b]`."""
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return [value] if isinstance(value, int) else value


def suggestion(name: Any, known: Any) -> str:
    close = difflib.get_close_matches(str(name).lower(), list(known), 1)
    return f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(known)}"


def one_of(known: Any) -> AfterValidator:
    def check(name: str) -> str:
        if name not in known:
            raise ValueError(f"unknown name {name!r}: {suggestion(name, known)}")
        return name

    return AfterValidator(check)


def without_password(url: str) -> str:
    if "@" in url:
        raise ValueError("must hold no user name or password: use the environment or netrc")
    return url.rstrip("/")


Several = Annotated[
    list[Item],
    BeforeValidator(as_list),
    AfterValidator(lambda items: list(dict.fromkeys(items))),
    Field(min_length=1),
]
Triple = Annotated[tuple[PositiveInt, PositiveInt, PositiveInt], BeforeValidator(as_list)]
MethodName = Annotated[str, one_of(METHODS)]
CorpusName = Annotated[str, one_of(CORPORA)]
Speaker = Annotated[PositiveInt, BeforeValidator(lambda name: re.sub("^s", "", str(name)))]
Url = Annotated[str, AfterValidator(without_password)]
Place = Annotated[Path, AfterValidator(Path.expanduser)]
Importable = Literal["video", "audio", "protocat-released", "protocat-plus-released"]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Demo(Section):
    words: Triple = (24, 8, 10)  # base, validation, test
    clips: Triple = (20, 2, 2)  # of each word, from its train, val and test folders
    held_out: PositiveInt = 5  # more clips of each base word, for validation and again for testing


class Lrw(Section):
    words: Triple = (64, 16, 20)
    clips: Triple = (530, 35, 35)
    held_out: PositiveInt = 150
    url: Url = "https://thor.robots.ox.ac.uk/~vgg/data/lip_reading/data1"
    parts: dict[str, str] | None = None  # file names with their MD5s, if not the published ones


class Lrw1000(Section):
    words: Triple = (64, 16, 20)
    clips: PositiveInt = 600
    held_out: PositiveInt = 150
    align_audio: bool = False
    by_track: bool = False
    lists: Place | None = None  # the authors' own, in place of a draw
    frames: Place | None = None
    audio: Place | None = None
    info: Place | None = None


class Grid(Section):
    speakers: Several[Speaker] = [1]
    held_out: Literal["sentences", "speakers"] = "sentences"
    url: Url = "https://zenodo.org"


class Folder(Section):
    clip_frames: Annotated[int, Field(ge=5, le=75)] = 25
    novel_share: Annotated[float, Field(gt=0, lt=0.5)] = 0.2  # of words, to validate and to test


class Sweep(Section):
    shots: Several[PositiveInt] = [1, 2, 5]
    ways: Several[PositiveInt] = [5, 10]
    episodes: Annotated[int, Field(ge=2)] = 1000


class Robustness(Section):
    conditions: Several[Annotated[str, one_of(CONDITIONS)]] = list(CONDITIONS)
    episodes: Annotated[int, Field(ge=2)] = 1000


class Settings(Section):
    preset: str
    corpora: Several[CorpusName]
    methods: Several[MethodName] = list(METHODS)
    modalities: Several[Modality] = ["audio", "video", "audio-visual"]

    seed: NonNegativeInt = 0
    split: NonNegativeInt = 0
    repeats: PositiveInt = 1
    vary: Literal["seed", "split", "both"] = "both"

    ways: PositiveInt = 5
    shots: PositiveInt = 1
    queries: PositiveInt = 15
    fewest_queries: PositiveInt | None = None  # that a word must supply; by default all
    episodes: Annotated[int, Field(ge=2, le=100_000)] = 10_000
    calibration_episodes: PositiveInt = 500
    sweep: Sweep = Sweep()
    robustness: Robustness = Robustness()

    data_version: NonNegativeInt = 1
    crop: Annotated[float, Field(ge=0.5, le=1.6)] = 1.0
    landmarks: Literal["opencv", "face-alignment"] = "opencv"
    max_skipped: Annotated[float, Field(ge=0, lt=1)] = 0.05
    shared_shards: Place | None = None
    show_licensed_crops: bool = False
    demo: Demo = Demo()
    grid: Grid = Grid()
    lrw: Lrw = Lrw()
    lrw1000: Lrw1000 = Lrw1000()
    folder: Folder = Folder()

    video: EncoderConfig = EncoderConfig()
    audio: EncoderConfig = EncoderConfig()
    pretrain: PretrainingRecipe = PretrainingRecipe()
    meta: MetaRecipe = MetaRecipe()
    overrides: dict[MethodName, dict[str, Any]] = {}  # of `meta`, for one method
    trainable: Literal["head", "backend", "all"] = "head"
    tuning: NonNegativeInt = 0
    start_from: Place | None = None
    checkpoints: dict[CorpusName, dict[Importable, Place]] = {}
    allow_other_split: bool = False

    threads: PositiveInt = 1
    gpus: NonNegativeInt | None = None
    nodes: PositiveInt = 1
    memory_mb: PositiveInt = 3000

    @model_validator(mode="after")
    def consistent(self) -> Self:
        if min(self.video.widths + self.audio.widths) < 1:
            raise ValueError("video.widths and audio.widths must be positive")
        if self.video.hidden != self.audio.hidden:
            raise ValueError("video.hidden and audio.hidden must be equal")
        if "lrw1000" in self.corpora and self.crop != 1:
            raise ValueError("crop must be 1 for lrw1000, whose frames come cropped")
        return self

    def recipe(self, method: str) -> MetaRecipe:
        if method not in self.overrides:
            return self.meta
        changed = {"preset": self.preset, "corpora": self.corpora, "meta": vars(self.meta)}
        return validated(merged(changed, {"meta": self.overrides[method]}), "overrides: ").meta

    def encoder(self, stream: str, backend: Any = None) -> EncoderConfig:
        config: EncoderConfig = getattr(self, stream)
        return replace(config, backend=backend or config.backend)


def merged(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """Nested sections merge, and an empty value leaves the one beneath."""
    result = dict(under)
    for key, value in over.items():
        if isinstance(value, Mapping):
            beneath = result.get(key)
            result[key] = merged(beneath if isinstance(beneath, Mapping) else {}, value)
        elif value is not None:
            result[key] = value
    return result


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        content = YAML(typ="safe", pure=True).load(path.read_bytes()) or {}
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        cause = str(getattr(error, "problem", "is not UTF-8 text")).partition(" with value")[0]
        raise InputError(f"{path}{f', line {mark.line + 1}' if mark else ''}: {cause}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path}: expected lines of the form `name: value`")
    return content


def preset(name: Any) -> dict[str, Any]:
    known = sorted(path.stem for path in PRESETS.glob("*.yaml"))
    if name not in known:
        raise InputError(f"preset: unknown name {name!r}: {suggestion(name, known)}")
    content = read_yaml(PRESETS / f"{name}.yaml")
    return merged(preset(content.pop("extends")), content) if "extends" in content else content


def validated(values: dict[str, Any], where: str) -> Settings:
    try:
        return Settings(**{str(key): value for key, value in values.items()})
    except ValidationError as error:
        raise InputError("\n".join(where + explained(e) for e in error.errors())) from None


def explained(error: Any) -> str:
    """The setting and the cause, but never the value, which could be a password."""
    *sections, name = error["loc"] or ("settings",)
    place = ".".join(map(str, [*sections, name]))
    if error["type"] not in ("extra_forbidden", "unexpected_keyword_argument"):
        return f"{place}: {error['msg'].removeprefix('Value error, ')}"
    known = vars(Settings.model_fields[sections[0]].default) if sections else Settings.model_fields
    return f"{place}: unknown setting: {suggestion(name, known)}"


def load(overrides: Mapping[str, Any], params: Path = Path("params.yaml")) -> Settings:
    chosen = merged(
        merged({"preset": "demo"}, read_yaml(params) if params.exists() else {}), overrides
    )
    where = f"{params} or --config: " if overrides else f"{params}: "
    settings = validated(merged(preset(chosen["preset"]), chosen), where)
    for method in settings.overrides:
        settings.recipe(method)
    return settings

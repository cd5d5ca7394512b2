"""Every setting, with its type, its limits and its default, which is the paper's value."""

from collections.abc import Collection
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeInt,
    PositiveInt,
    create_model,
    model_validator,
)

from pipeline_steps.corpora import BUILT_IN, CORPORA
from pipeline_steps.corpora.adapter import Adapter
from pipeline_steps.corpora.arabic import ArabicOptions
from pipeline_steps.corpora.demo import DemoOptions
from pipeline_steps.corpora.folder import FolderOptions
from pipeline_steps.corpora.grid import GridOptions
from pipeline_steps.corpora.lrw import LrwOptions
from pipeline_steps.corpora.lrw1000 import Lrw1000Options
from pipeline_steps.corpora.manifest import ManifestOptions
from pipeline_steps.corpora.own import own_files
from pipeline_steps.corpora.starter import StarterOptions
from pipeline_steps.fields import Section, Several, UserPath, one_of
from pipeline_steps.plugins import known_method
from protocat.config import (
    CONDITIONS,
    STREAMS,
    EncoderConfig,
    MetaRecipe,
    Modality,
    Pairing,
    PretrainingRecipe,
)
from protocat.errors import InputError
from protocat.methods import METHODS


def in_table_order(modalities: list[Any]) -> list[Any]:
    return [name for name in STREAMS if name in modalities]


MethodName = Annotated[str, AfterValidator(known_method)]
CorpusName = Annotated[str, one_of(CORPORA)]
Importable = Literal["video", "audio", "protocat-released", "protocat-plus-released"]
EpisodeCount = Annotated[int, Field(ge=2, le=100_000)]


class Sweep(Section):
    shots: Several[PositiveInt] = [1, 2, 5]
    ways: Several[PositiveInt] = [5, 10]
    episodes: EpisodeCount = 1000


class Robustness(Section):
    conditions: Several[Annotated[str, one_of(CONDITIONS)]] = list(CONDITIONS)
    episodes: EpisodeCount = 1000


class Settings(Section):
    preset: str
    corpora: Several[CorpusName]
    methods: Several[MethodName] = list(METHODS)
    modalities: Annotated[Several[Modality], AfterValidator(in_table_order)] = [
        "audio",
        "video",
        "audio-visual",
    ]

    seed: NonNegativeInt = 0
    split: NonNegativeInt = 0
    repeats: Annotated[int, Field(ge=1, le=100)] = 1
    vary: Literal["seed", "split", "both"] = "both"

    ways: PositiveInt = 5
    shots: PositiveInt = 1
    queries: Annotated[int, Field(ge=1, le=1000)] = 15
    speakers: Pairing | None = None  # by default different, wherever there are enough
    fewest_queries: PositiveInt | None = None  # that a word must supply; by default all
    episodes: EpisodeCount = 10_000
    calibration_episodes: Annotated[int, Field(ge=1, le=100_000)] = 500
    sweep: Sweep = Sweep()
    robustness: Robustness = Robustness()

    data_version: NonNegativeInt = 1
    crop: Annotated[float, Field(ge=0.5, le=1.6)] = 1.0
    landmarks: Literal["mesh", "opencv", "face-alignment"] = "mesh"
    max_skipped: Annotated[float, Field(ge=0, lt=1)] = 0.05
    shared_shards: UserPath | None = None
    share_licensed: bool = False
    show_licensed_crops: bool = False
    demo: DemoOptions = DemoOptions()
    grid: GridOptions = GridOptions()
    lrw: LrwOptions = LrwOptions()
    lrw1000: Lrw1000Options = Lrw1000Options()
    arabic: ArabicOptions = ArabicOptions()
    starter: StarterOptions = StarterOptions()
    folder: FolderOptions = FolderOptions()
    manifest: ManifestOptions = ManifestOptions()

    video: EncoderConfig = EncoderConfig()
    audio: EncoderConfig = EncoderConfig()
    pretrain: PretrainingRecipe = PretrainingRecipe()
    meta: MetaRecipe = MetaRecipe()
    overrides: dict[MethodName, MetaRecipe] = {}  # `meta`, with one method's changes
    method_options: dict[MethodName, dict[str, Any]] = {}  # given to the method's class
    trainable: Literal["head", "backend", "all"] = "head"
    tuning: NonNegativeInt = 0
    start_from: UserPath | None = None
    score_model: UserPath | None = None  # a bundle to score on these corpora, with no training
    checkpoints: dict[CorpusName, dict[Importable, UserPath]] = {}
    allow_other_split: bool = False

    threads: PositiveInt = 1
    gpus: NonNegativeInt | None = None
    nodes: PositiveInt = 1
    memory_mb: PositiveInt = 3000

    @model_validator(mode="after")
    def consistent(self) -> Self:
        if min(self.video.widths + self.audio.widths) < 1:
            raise ValueError("video.widths and audio.widths must be positive")
        if self.video.stem != "waveform" or self.audio.downscale != 1:
            raise ValueError("`stem` is a setting of `audio` alone, and `downscale` of `video`")
        if self.audio.level or self.audio.augment:
            raise ValueError("`level` and `augment` are settings of `video` alone")
        for corpus in self.corpora:
            if self.crop != 1 and CORPORA[corpus].comes_cropped:
                raise ValueError(f"crop must be 1 for {corpus}, whose frames come cropped")
        return self

    @property
    def main_modality(self) -> Modality:
        """The one that tables give in full, that curves show, and that chooses the model."""
        return self.modalities[-1]

    def adapter(self, corpus: str) -> Adapter:
        kind = CORPORA[corpus]
        return kind(getattr(self, corpus, None) or kind.Options())

    def recipe(self, method: str) -> MetaRecipe:
        return self.overrides.get(method, self.meta)

    def encoder(self, stream: str, backend: Any = None) -> EncoderConfig:
        config: EncoderConfig = getattr(self, stream)
        return replace(config, backend=backend or config.backend)


def with_own_corpora(mentioned: Collection[Any]) -> type[Settings]:
    """`Settings` with a section for each of these names that is a corpus of the user's."""
    sections: dict[str, Any] = {}
    for name, path in own_files().items():
        if name in BUILT_IN or name in Settings.model_fields or hasattr(Settings, name):
            raise InputError(
                f"{path}: {name} is the name of a corpus or a setting; rename the file"
            )
        if name in mentioned:
            sections[name] = CORPORA[name].Options, CORPORA[name].Options()
    return create_model("Settings", __base__=Settings, **sections) if sections else Settings

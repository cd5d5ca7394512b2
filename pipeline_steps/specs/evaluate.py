"""The specs of evaluate.smk."""

from dataclasses import dataclass
from pathlib import Path

from pipeline_steps.specs.base import Spec, unkeyed
from pipeline_steps.specs.train import EMBED, method_module
from pipeline_steps.store.places import RUNS
from protocat.config import EpisodeShape, Modality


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
class ScoreModel(Evaluate):
    step = "evaluate.score_model"
    user_names = Evaluate.user_names | {"model": "score_model", "seen": "score_model"}
    model: str  # a hash of the bundle's card, which holds those of its weights
    seen: str  # a hash of what it was trained on
    modalities: list[Modality]
    fewest_queries: int | None
    seed: int
    has_copies: bool  # whether some of the corpus's recordings may be copies of others
    bundle: Path | None = unkeyed()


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


STEPS = (Evaluate, ScoreModel, Attention, Export)

"""The specs of evaluate.smk."""

from dataclasses import dataclass

from pipeline_steps.specs.base import Spec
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


STEPS = (Evaluate, Attention, Export)

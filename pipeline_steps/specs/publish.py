"""The specs of publish.smk."""

from dataclasses import dataclass
from typing import Any

from pipeline_steps.specs.base import Spec
from pipeline_steps.store.places import RECEIPTS
from protocat.config import Modality

Figures = tuple[float | None, float | None, float | None]  # base, novel, H-mean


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
class Breakdown(Publish):
    step = "publish.breakdown"
    main_modality: Modality
    show_licensed_crops: bool


@dataclass(frozen=True, kw_only=True)
class TransferTable(Publish):
    step = "publish.transfer"


@dataclass(frozen=True, kw_only=True)
class PublishModel(Publish):
    step = "publish.publish_model"


STEPS = (
    Table1,
    Table2,
    SweepTable,
    RobustnessTable,
    Breakdown,
    TransferTable,
    Report,
    PublishModel,
)

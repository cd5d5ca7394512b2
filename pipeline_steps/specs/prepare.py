"""The specs of prepare.smk."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipeline_steps.specs.base import Spec, unkeyed
from pipeline_steps.store.places import RUNS, SHARDS
from protocat.config import EpisodeShape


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

    @property
    def streams(self) -> list[str]:
        """`selection` names them only where there is one, so older shard sets keep their keys."""
        return self.selection.get("streams", ["audio", "video"])

    def modules(self) -> list[str]:
        from pipeline_steps.corpora import CORPORA

        adapter = CORPORA[self.corpus]
        classes = [kind.__module__ for kind in (adapter, *adapter.__bases__)]
        return [*super().modules(), *classes, adapter.reader]


@dataclass(frozen=True, kw_only=True)
class SplitClasses(CorpusSpec):
    step, home = "prepare.split", RUNS
    user_names = {"selection": "{corpus}", "seen": "start_from"}
    split: int
    stored: bool  # whether to take the split that a shard set of format 1 was written with
    seen: str | None = None  # a hash of what the starting model was trained on
    start_from: Path | None = unkeyed()

    def modules(self) -> list[str]:
        from pipeline_steps.corpora import BUILT_IN, CORPORA

        adapter = CORPORA[self.corpus]
        own = [] if self.corpus in BUILT_IN else [adapter.__module__]
        return [*super().modules(), adapter.splitter, *own]


@dataclass(frozen=True, kw_only=True)
class Check(Spec):
    step = "prepare.check"
    testing: list[EpisodeShape]
    training: list[EpisodeShape]
    fewest_queries: int | None
    published_only: bool


STEPS = (Acquire, ListClips, WriteShards, SplitClasses, Check)

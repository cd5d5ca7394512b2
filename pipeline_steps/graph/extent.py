"""How large a corpus is, known or guessed before any of it has been read."""

from dataclasses import dataclass, replace
from typing import Any

from pipeline_steps.corpora import grid, lrw, lrw1000
from pipeline_steps.corpora.adapter import Adapter
from pipeline_steps.corpora.demo import Demo
from pipeline_steps.corpora.tables import PARTS, ClipTable
from pipeline_steps.graph.plan import Plan
from pipeline_steps.store.manifest import Result


@dataclass(frozen=True)
class Extent:
    clips: int  # in the shards
    train: int
    val: int
    test: int
    base: int  # words
    frames: int
    download: float = 0.0  # bytes


# For a corpus of which nothing is known yet.
GUESS = Extent(clips=1000, train=500, val=200, test=200, base=20, frames=25)


def extent_of_table(table: ClipTable) -> Extent:
    clips, words = len(table.rows), len({row.word for row in table.rows})
    return Extent(clips, clips // 2, clips // 5, clips // 5, max(words * 2 // 3, 2), table.frames)


def usual_extent(adapter: Adapter) -> Extent | None:
    """What the options imply, for the corpora whose make-up is known."""
    options: Any = adapter.options
    if isinstance(adapter, grid.Grid):
        n = len(options.speakers)
        return Extent(6000 * n, 2600 * n, 900 * n, 1200 * n, 33, grid.FRAMES, 420e6 * n)
    if isinstance(adapter, Demo):
        drawn = sum(options.clips)
        listed, frames, download = drawn + 2 * options.held_out, lrw.FRAMES, 0.0
    elif isinstance(adapter, lrw.Lrw):
        drawn, listed, frames, download = sum(options.clips), 1100, lrw.FRAMES, 70e9
    elif isinstance(adapter, lrw1000.Lrw1000):
        drawn, listed, frames, download = options.clips, 3000, lrw1000.FRAMES, 0.0
    else:
        return None
    base, val, test = options.words
    held_out = base * options.held_out
    parts = base * drawn, held_out + val * drawn, held_out + test * drawn
    return Extent(listed * sum(options.words), *parts, base, frames, download)


def known_extent(plan: Plan, corpus: str) -> Extent | None:
    """From a finished split, or else from the options."""
    experiment = next(e for e in plan.experiments if e.corpus == corpus)
    usual = usual_extent(plan.settings.adapter(corpus))
    if not (experiment.shards.finished and experiment.split.finished):
        return usual
    from pipeline_steps.store.split import Split

    split = Split({role: Result(getattr(experiment, role).folder) for role in ("shards", "split")})
    train, val, test = (len(split.rows(part)) for part in PARTS)
    found = Extent(split.shards.index.metadata.num_rows, train, val, test, split.base, split.frames)
    return replace(found, download=usual.download) if usual else found

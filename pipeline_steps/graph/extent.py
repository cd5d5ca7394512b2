"""How large a corpus is, known or guessed before any of it has been read."""

from dataclasses import replace

from pipeline_steps.corpora.adapter import Extent
from pipeline_steps.corpora.tables import PARTS, ClipTable
from pipeline_steps.graph.plan import Plan
from pipeline_steps.store.manifest import Result

# For a corpus of which nothing is known yet.
GUESS = Extent(clips=1000, train=500, val=200, test=200, base=20, frames=25)


def extent_of_table(table: ClipTable) -> Extent:
    clips, words = len(table.rows), len({row.word for row in table.rows})
    return Extent(clips, clips // 2, clips // 5, clips // 5, max(words * 2 // 3, 2), table.frames)


def known_extent(plan: Plan, corpus: str) -> Extent | None:
    """From a finished split, or else from the options."""
    experiment = next(e for e in plan.experiments if e.corpus == corpus)
    usual = plan.settings.adapter(corpus).usual_extent()
    if not (experiment.shards.finished and experiment.split.finished):
        return usual
    from pipeline_steps.store.split import Split

    split = Split({role: Result(getattr(experiment, role).folder) for role in ("shards", "split")})
    train, val, test = (len(split.rows(part)) for part in PARTS)
    found = Extent(split.shards.index.metadata.num_rows, train, val, test, split.base, split.frames)
    return replace(found, download=usual.download) if usual else found

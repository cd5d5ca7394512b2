"""The `arabic` corpus's own split, with every synthetic word added to training."""

from dataclasses import replace

from pipeline_steps.corpora.arabic import split as arabic
from pipeline_steps.corpora.starter import REAL
from pipeline_steps.corpora.tables import ClassSplit
from pipeline_steps.specs.prepare import SplitClasses
from pipeline_steps.store.shards import Catalogue
from pipeline_steps.store.starting_model import Seen


def draw(catalogue: Catalogue, spec: SplitClasses, seen: Seen) -> ClassSplit:
    real = [row for row in catalogue.rows if row.source.startswith(REAL)]
    synthetic = [(row.id, "train") for row in catalogue.rows if not row.source.startswith(REAL)]
    drawn = arabic.draw(replace(catalogue, rows=real), spec, seen)
    notes = [*drawn.notes, "Training includes synthetic speech, and scores are on real speech."]
    return replace(drawn, clips=drawn.clips + synthetic, notes=notes)

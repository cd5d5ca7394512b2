"""Neighbouring words share frames, so a whole sentence, or a whole speaker, serves one part."""

import random

from pipeline_steps.corpora.grid.words import LETTERS, WORDS
from pipeline_steps.corpora.tables import ClassSplit, Row
from pipeline_steps.specs.prepare import SplitClasses
from pipeline_steps.store.shards import Catalogue
from pipeline_steps.store.starting_model import Seen

DEFAULT_NOVEL = "again by five m n seven six t a b e j l set soon v x z".split()
VALIDATION_WORDS = 8
HELD_OUT_SHARE = 0.4


def sentence(row: Row) -> str:
    return row.id.rpartition("/")[0]


def speaker(row: Row) -> str:
    return str(row.speaker)


def parts_of(units: set[str], validation_share: float, rng: random.Random) -> dict[str, str]:
    """Validation and test get at least one unit each."""
    validation = max(round(validation_share * len(units)), 1)
    test = max(round(HELD_OUT_SHARE * len(units)) - validation, 1)
    names = ["val"] * validation + ["test"] * test + ["train"] * len(units)
    return dict(zip(rng.sample(sorted(units), len(units)), names, strict=False))


def draw(catalogue: Catalogue, spec: SplitClasses, seen: Seen) -> ClassSplit:
    rng, rows = random.Random(spec.split), catalogue.rows
    words = rng.sample(WORDS, len(DEFAULT_NOVEL)) if spec.split else DEFAULT_NOVEL
    novel = {word: "val" if n < VALIDATION_WORDS else "test" for n, word in enumerate(words)}
    by_speaker = spec.selection["held_out"] == "speakers"
    unit = speaker if by_speaker else sentence
    parts = parts_of(set(map(unit, rows)), 0.1 if by_speaker else 0.2, rng)
    if not by_speaker:
        # A letter has only 40 clips, so a held-out sentence goes to the part that needs its letter.
        for row in rows:
            if row.word in LETTERS and row.word in novel and parts[unit(row)] != "train":
                parts[unit(row)] = novel[row.word]
    clips = [
        (row.id, parts[unit(row)])
        for row in rows
        if row.word not in novel or novel[row.word] == parts[unit(row)]
    ]
    return ClassSplit(clips, novel, by_speaker=by_speaker)

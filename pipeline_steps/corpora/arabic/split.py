"""24 base, 6 validation and 10 test words, with the authors' held-out speakers where present."""

import random

from pipeline_steps.corpora.speakers import described, divide_speakers
from pipeline_steps.corpora.tables import ClassSplit
from pipeline_steps.specs.prepare import SplitClasses
from pipeline_steps.store.places import RAW
from pipeline_steps.store.shards import Catalogue
from pipeline_steps.store.starting_model import Seen, speaker_mark
from protocat.errors import InputError

WORD_SHARES = {"val": 6 / 40, "test": 10 / 40}
AUTHORS = dict.fromkeys(["2", "7", "8", "12", "21", "25"], "val")
AUTHORS |= dict.fromkeys(["3", "4", "10", "14", "26", "28"], "test")


def draw(catalogue: Catalogue, spec: SplitClasses, seen: Seen) -> ClassSplit:
    def allows(speaker: str, part: str) -> bool:
        return seen.allows_marks({speaker_mark(spec.corpus, speaker)}, part)

    rng, rows = random.Random(spec.split), catalogue.rows
    words = sorted({row.word for row in rows})
    roles = [part for part, share in WORD_SHARES.items() for _ in range(round(share * len(words)))]
    novel = dict(zip(rng.sample(words, len(roles)), roles, strict=True))
    usual = {str(row.speaker): AUTHORS.get(str(row.speaker), "train") for row in rows}
    try:
        parts = divide_speakers(usual, rng, allows)
    except InputError as error:
        raise InputError(f"{RAW / spec.corpus}: {error}") from None
    notes = [described(parts)]
    if parts != usual or not AUTHORS.keys() <= parts.keys():
        test = ", ".join(sorted((s for s in parts if parts[s] == "test"), key=int))
        notes.append(f"Some of the authors' held-out speakers are absent. Tested on: {test}.")
    clips = [
        (row.id, parts[str(row.speaker)])
        for row in rows
        if novel.get(row.word) in (None, parts[str(row.speaker)])
    ]
    return ClassSplit(clips, novel, by_speaker=True, notes=notes)

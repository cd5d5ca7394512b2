"""A seeded draw of words and takes. What a starting model has learnt from stays in training."""

import random
from collections import defaultdict

from pipeline_steps.corpora import drawing
from pipeline_steps.corpora.drawing import FEWEST_CLIPS, FEWEST_WORDS, novel_words
from pipeline_steps.corpora.tables import ClassSplit
from pipeline_steps.specs.prepare import SplitClasses
from pipeline_steps.store.shards import Catalogue
from pipeline_steps.store.starting_model import Seen
from protocat.errors import InputError


def by_take(catalogue: Catalogue, spec: SplitClasses, seen: Seen) -> ClassSplit:
    copies = defaultdict(list)
    for clip in catalogue.clips.values():
        copies[clip.content].append(clip)
    takes = defaultdict(list)  # of each word; a take is a clip with its copies
    for take in copies.values():
        takes[take[0].word].append(take)
    if len(takes) < FEWEST_WORDS:
        raise InputError(f"has {len(takes)} words, but training needs {FEWEST_WORDS}")

    rng = random.Random(spec.split)
    words = rng.sample(sorted(takes), len(takes))
    novel, clips = novel_words(words, spec.selection["novel_share"], seen), []
    for word in words:
        if len(takes[word]) < FEWEST_CLIPS:
            raise InputError(
                f"word {word!r} has {len(takes[word])} clips that can be read and are not "
                f"copies of others, but needs {FEWEST_CLIPS}"
            )
        room = dict.fromkeys(["val", "test"], max(len(takes[word]) // 5, 1))
        for take in rng.sample(takes[word], len(takes[word])):
            open_parts = (p for p in room if room[p] and all(seen.allows(c, p) for c in take))
            part = novel.get(word) or next(open_parts, "train")
            if part in room:
                room[part] -= 1
            clips += [(clip.id, part) for clip in take]
    return ClassSplit(clips, novel)


def draw(catalogue: Catalogue, spec: SplitClasses, seen: Seen) -> ClassSplit:
    return drawing.draw(catalogue, spec, seen, lambda: by_take(catalogue, spec, seen))

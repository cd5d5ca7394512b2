"""A seeded draw of words and takes. What a starting model has learnt from stays in training."""

import random
from collections import defaultdict

from pipeline_steps.corpora.tables import ClassSplit
from pipeline_steps.specs.prepare import SplitClasses
from pipeline_steps.store.places import RAW
from pipeline_steps.store.shards import Catalogue
from pipeline_steps.store.starting_model import Seen
from protocat.errors import InputError

FEWEST_WORDS, FEWEST_CLIPS = 6, 4


def novel_words(words: list[str], share: float, seen: Seen) -> dict[str, str]:
    """The first words validate and the next ones test, passing over those that may not."""
    count = min(max(round(share * len(words)), 2), len(words) // 2 - 1)
    unlearnt = [word for word in words if seen.allows_word(word, "val")]
    count = min(count, len(unlearnt) // 2)
    unlearnt.sort(key=lambda word: seen.allows_word(word, "test"))
    test = [word for word in unlearnt[count:] if seen.allows_word(word, "test")][:count]
    if len(test) < 2:
        raise InputError(
            f"start_from: that model has been trained or validated on too many of these words. "
            f"Validation and test need two words each that it has not learnt, and {len(unlearnt)} "
            "are left: add words, or start from another model."
        )
    return dict.fromkeys(unlearnt[:count], "val") | dict.fromkeys(test, "test")


def draw(catalogue: Catalogue, spec: SplitClasses, seen: Seen) -> ClassSplit:
    copies = defaultdict(list)
    for clip in catalogue.clips.values():
        copies[clip.content].append(clip)
    takes = defaultdict(list)  # of each word; a take is a clip with its copies
    for take in copies.values():
        takes[take[0].word].append(take)
    raw = RAW / spec.corpus
    if len(takes) < FEWEST_WORDS:
        raise InputError(f"{raw}: has {len(takes)} words, but training needs {FEWEST_WORDS}")

    rng = random.Random(spec.split)
    words = rng.sample(sorted(takes), len(takes))
    novel, clips = novel_words(words, spec.selection["novel_share"], seen), []
    for word in words:
        if len(takes[word]) < FEWEST_CLIPS:
            raise InputError(
                f"{raw}: word {word!r} has {len(takes[word])} clips that can be read and are not "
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

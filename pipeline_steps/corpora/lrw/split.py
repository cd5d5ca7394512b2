"""The authors' procedure, call for call: any other use of the generator changes the lists."""

import random
from typing import Any

from pipeline_steps.corpora.lists import (
    LISTS,
    PAPER_WORDS,
    SEED,
    Lists,
    as_split,
    divided,
    hashes,
    published,
    sample,
)
from pipeline_steps.corpora.lrw.listing import FOLDERS, Listing, listing_of, published_listing
from pipeline_steps.corpora.tables import ClassSplit
from pipeline_steps.specs.prepare import SplitClasses
from pipeline_steps.store.shards import Catalogue
from pipeline_steps.store.starting_model import Seen
from protocat.errors import InputError

PAPER = {"words": PAPER_WORDS, "clips": [530, 35, 35], "held_out": 150}


def draw_lists(
    vocabulary: list[str], listing: Listing, counts: dict[str, Any], split: int
) -> Lists:
    def start() -> tuple[random.Random, dict[str, list[str]]]:
        rng = random.Random(SEED)
        words = sample(rng, vocabulary, sum(counts["words"]), "words")
        return rng, divided(words, counts["words"], split)

    lists: Lists = {name: [] for name in LISTS}
    rng, groups = start()
    for name, words in groups.items():
        for word in words:
            for folder, count in zip(FOLDERS, counts["clips"], strict=True):
                clips = sample(rng, listing[word][folder], count, f"clips in {word}/{folder}")
                lists[name] += [(clip, word) for clip in clips]
    rng, groups = start()
    taken, held_out = {clip for clip, _ in lists["train"]}, counts["held_out"]
    for word in groups["train"]:
        spare = [clip for folder in FOLDERS for clip in listing[word][folder] if clip not in taken]
        clips = sample(rng, spare, 2 * held_out, f"clips of {word} left to hold out")
        lists["aux_val"] += [(clip, word) for clip in clips[:held_out]]
        lists["aux_test"] += [(clip, word) for clip in clips[held_out:]]
    return lists


def draw(catalogue: Catalogue, spec: SplitClasses, seen: Seen) -> ClassSplit:
    facts, as_in_paper = published("lrw"), spec.selection == PAPER
    if as_in_paper:  # the lists then do not depend on which files a copy lacks
        vocabulary, listing = facts["words"], published_listing()
    else:
        vocabulary = catalogue.facts["vocabulary"]
        listing = listing_of(row.id for row in catalogue.rows)
    lists = draw_lists(vocabulary, listing, spec.selection, spec.split)
    is_published = hashes(lists) == facts["sha256"]
    if as_in_paper and not spec.split and not is_published:
        raise InputError("this Python's random.sample does not give the published LRW split")
    return as_split(lists, as_authors=is_published, published=is_published)

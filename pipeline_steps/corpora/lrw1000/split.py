"""The authors' draw, which pays no heed to tracks, and one in which each track serves one part."""

import random
from collections import defaultdict
from pathlib import Path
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
from pipeline_steps.corpora.lrw1000.annotations import authors_words, commonest_words, lines
from pipeline_steps.corpora.tables import ClassSplit, Row
from pipeline_steps.specs.prepare import SplitClasses
from pipeline_steps.store.hashing import digest
from pipeline_steps.store.shards import Catalogue
from pipeline_steps.store.starting_model import Seen
from protocat.errors import InputError

PAPER = {"words": PAPER_WORDS, "clips": 600, "held_out": 150}
TRACK_SHARES = ("train", "train", "train", "val", "test")


def draw_lists(rows: list[Row], counts: dict[str, Any], split: int, notes: list[str]) -> Lists:
    by_word = defaultdict(list)
    for row in rows:
        by_word[row.word].append(row)
    rng, count = random.Random(SEED), sum(counts["words"])
    words = sample(rng, commonest_words(rows, count), count, "words")
    if not split and PAPER.items() <= counts.items() and words != authors_words():
        notes.append("This copy draws other classes than the authors'; theirs were used.")
        words = authors_words()
    lists: Lists = {name: [] for name in LISTS}
    for name, group in divided(words, counts["words"], split).items():
        sizes = {name: counts["clips"]}
        if name == "train":
            sizes |= {"aux_val": counts["held_out"], "aux_test": counts["held_out"]}
        for word in group:
            if counts["by_track"]:
                drawn = by_track(by_word[word], sizes, split, rng)
            else:
                pool = iter(sample(rng, by_word[word], sum(sizes.values()), f"clips of {word!r}"))
                drawn = {target: [next(pool) for _ in range(n)] for target, n in sizes.items()}
            for target, chosen in drawn.items():
                lists[target] += [(row.id, word) for row in chosen]
    return lists


def by_track(
    rows: list[Row], sizes: dict[str, int], split: int, rng: random.Random
) -> dict[str, list[Row]]:
    """A list gets fewer clips where its tracks have too few."""
    parts = [TRACK_SHARES[int(digest([split, row.source]), 16) % len(TRACK_SHARES)] for row in rows]
    drawn = {}
    for target, size in sizes.items():
        pool = [row for row, part in zip(rows, parts, strict=True) if part == LISTS[target]]
        drawn[target] = rng.sample(pool, min(size, len(pool)))
    return drawn


def read_lists(folder: Path) -> Lists:
    lists: Lists = {name: [] for name in LISTS}
    for name in LISTS:
        for number, fields in lines(path := folder / f"{name}.csv"):
            if fields == ["filename", "label"]:
                continue
            clip = fields[0].removesuffix(".pkl")
            if clip.count("_") < 2:
                raise InputError(f"{path}, line {number}: expected `PINYIN_TRACK_AUDIO.pkl,PINYIN`")
            lists[name].append((clip, clip.rsplit("_", 2)[0]))
    return lists


def draw(catalogue: Catalogue, spec: SplitClasses, seen: Seen) -> ClassSplit:
    notes: list[str] = []
    if spec.options and spec.options["lists"]:
        lists = read_lists(Path(spec.options["lists"]))
    else:
        lists = draw_lists(catalogue.rows, spec.selection, spec.split, notes)
    is_published = hashes(lists) == published("lrw1000")["sha256"]
    as_authors = not spec.selection["by_track"]
    return as_split(lists, as_authors=as_authors, published=is_published, notes=notes)

"""The authors' five lists, which both LRW corpora are split into."""

import hashlib
import json
import random
from pathlib import Path
from typing import Any, TypeVar

from protocat.errors import InputError

SEED = 929
# For each list, the part that it goes into and whether its words are novel.
LISTS = {
    "train": ("train", False),
    "val": ("val", True),
    "test": ("test", True),
    "aux_val": ("val", False),
    "aux_test": ("test", False),
}
Lists = dict[str, list[tuple[str, str]]]  # of clip ids with their words
Item = TypeVar("Item")


def published(corpus: str) -> dict[str, Any]:
    return json.loads((Path(__file__).with_name("published") / f"{corpus}.json").read_bytes())


def hashes(lists: Lists) -> dict[str, str]:
    texts = {name: "".join(f"{clip},{word}\n" for clip, word in lists[name]) for name in LISTS}
    return {name: hashlib.sha256(text.encode()).hexdigest() for name, text in texts.items()}


def draw(rng: random.Random, pool: list[Item], count: int, what: str) -> list[Item]:
    if len(pool) < count:
        raise InputError(f"{what}: found {len(pool)}, but the split takes {count}")
    return rng.sample(pool, count)


def divided(words: list[str], counts: list[int], split: int) -> dict[str, list[str]]:
    """Split 0 keeps the order drawn. Others divide the same words in another way."""
    if split:
        words = random.Random(split).sample(words, len(words))
    base, validation, _ = counts
    return {
        "train": words[:base],
        "val": words[base:][:validation],
        "test": words[base + validation :],
    }

"""The authors' five lists, which both LRW corpora are split into."""

import hashlib
import json
import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

from pipeline_steps.corpora.tables import ClassSplit
from protocat.errors import InputError

SEED = 929
# The part that each list goes into. The base words are held out in the `aux` lists.
LISTS = {"train": "train", "val": "val", "test": "test", "aux_val": "val", "aux_test": "test"}
PAPER_WORDS = [64, 16, 20]
Lists = dict[str, list[tuple[str, str]]]  # of clip ids with their words
Item = TypeVar("Item")


def published(corpus: str) -> dict[str, Any]:
    return json.loads((Path(__file__).with_name(corpus) / "published.json").read_bytes())


def hashes(lists: Lists) -> dict[str, str]:
    texts = {name: "".join(f"{clip},{word}\n" for clip, word in lists[name]) for name in LISTS}
    return {name: hashlib.sha256(text.encode()).hexdigest() for name, text in texts.items()}


def sample(rng: random.Random, pool: list[Item], count: int, what: str) -> list[Item]:
    if len(pool) < count:
        raise InputError(f"{what}: found {len(pool)}, but the split takes {count}")
    return rng.sample(pool, count)


def divided(words: list[str], counts: Sequence[int], split: int) -> dict[str, list[str]]:
    """Split 0 keeps the order drawn. Others divide the same words in another way."""
    if split:
        words = random.Random(split).sample(words, len(words))
    base, validation, _ = counts
    return {
        "train": words[:base],
        "val": words[base:][:validation],
        "test": words[base + validation :],
    }


def as_split(lists: Lists, **facts: Any) -> ClassSplit:
    clips = [(clip, part) for name, part in LISTS.items() for clip, _ in lists[name]]
    novel = {word: part for part in ("val", "test") for _, word in lists[part]}
    return ClassSplit(clips, novel, **facts)

"""The model bundle that `start_from` names, and what it has seen, which cannot be held out."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline_steps.store.hashing import digest
from pipeline_steps.store.manifest import Manifest
from pipeline_steps.store.places import SHARDS
from protocat.errors import InputError

if TYPE_CHECKING:
    from pipeline_steps.store.shards import StoredClip

SEEN = "seen.json"  # in a class split, and in the bundles that are trained on it
FORMAT = 1
# What was seen in these parts may not serve in the part that is the key.
BARRED = {"train": (), "val": ("train",), "test": ("train", "val")}


def word_mark(word: str) -> str:
    return digest(["word", word.casefold()])


def speaker_mark(corpus: str, speaker: str | None) -> str:
    return digest(["speaker", corpus, speaker])


def every_clip_mark(word: str) -> str:
    return digest(["every clip", word.casefold()])


@dataclass(frozen=True)
class Seen:
    """Hashes of the words, speakers, recordings and clips that a model trained or validated on."""

    marks: dict[str, set[str]] = field(default_factory=lambda: {"train": set(), "val": set()})

    def allows_marks(self, marks: set[str], part: str) -> bool:
        return all(self.marks[earlier].isdisjoint(marks) for earlier in BARRED[part])

    def allows_word(self, word: str, part: str) -> bool:
        """Whether it may be a novel word of this part."""
        return self.allows_marks({word_mark(word)}, part)

    def allows(self, clip: "StoredClip", part: str) -> bool:
        if not self.marks["train"]:
            return True
        # A shard set of format 1 knows a recording only by its name.
        marks = {clip.content, clip.recording, digest(clip.source), every_clip_mark(clip.word)}
        return self.allows_marks(marks, part)

    def as_json(self) -> dict[str, Any]:
        return {"format": FORMAT} | {part: sorted(marks) for part, marks in self.marks.items()}


def read_json(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        raise InputError(
            f"start_from: {path.parent} is not a model bundle, as {path.name} cannot be read"
        ) from None


def seen_by(bundle: Path | None, corpus: str) -> Seen:
    if bundle is None:
        return Seen()
    card = read_json(bundle / "model.json")
    if "seen" not in card:
        return seen_by_older(card, corpus)
    record = read_json(bundle / SEEN)
    if digest(record) != card["seen"]:
        raise InputError(f"start_from: {bundle / SEEN} is damaged; copy the bundle again")
    return Seen({part: set(record[part]) for part in ("train", "val")})


def seen_by_older(card: dict[str, Any], corpus: str) -> Seen:
    """A bundle from 0.2.0 lists only its base words, but its shards may still be here."""
    import pyarrow.parquet as pq

    seen = Seen()
    seen.marks["train"].update(map(word_mark, card["words"]))
    if card["corpus"] != corpus:
        return seen
    run = Manifest.find(Path(card["run"]))
    shards = (
        [Path(name) for name in run.lineage if Path(name).is_relative_to(SHARDS)] if run else []
    )
    if not (shards and (shards[0] / "index.parquet").exists()):
        seen.marks["train"].update(map(every_clip_mark, card["words"]))
        return seen
    for clip in pq.read_table(shards[0] / "index.parquet").to_pylist():
        if clip["split"] != "test":
            seen.marks[clip["split"]] |= {digest(clip["source"]), word_mark(clip["word"])}
    return seen

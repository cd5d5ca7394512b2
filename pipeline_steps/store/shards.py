"""Reading a shard set: what it lists, and the bytes of each clip."""

import hashlib
from dataclasses import dataclass, fields
from functools import cache, cached_property
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from pipeline_steps.corpora.tables import BOTH, ClassSplit, Row
from pipeline_steps.store.hashing import digest
from pipeline_steps.store.manifest import Result

STREAM_KINDS = {"video": "jpg", "audio": "wav"}  # the file that a sample has for each stream


@dataclass(frozen=True)
class StoredClip:
    """What tells whether two clips show the same speech."""

    id: str
    word: str
    source: str
    speaker: str | None
    row: int  # in the index
    first: int  # the recording's frame at which it starts
    recording: str  # a hash of its source, whatever that is called
    content: str  # a hash of the clip itself


@dataclass(frozen=True)
class Catalogue:
    """What a class split is drawn from."""

    rows: list[Row]  # the whole clip table, so that a clip that could not be read changes no draw
    clips: dict[str, StoredClip]  # by id
    facts: dict[str, Any]
    frames: int = 1  # in a clip


def content_hash(*media: bytes) -> str:
    return hashlib.sha256(b"".join(media)).hexdigest()[:16]


class ShardSet:
    def __init__(self, result: Result) -> None:
        self.result = result
        self.about: dict[str, Any] = {"streams": list(BOTH)} | result.json("corpus.json")
        # Format 1 holds the clips of one class split, and no hashes of them.
        self.has_own_split: bool = result.manifest.content["format"] == 1
        self.column = cache(self.read_column)

    @cached_property
    def index(self) -> pq.ParquetFile:
        return pq.ParquetFile(self.result.file("index.parquet"))

    def read_column(self, name: str) -> np.ndarray:
        return np.array(self.index.read([name])[name].to_pylist())

    def read(self, row: int, stream: str) -> bytes:
        kind = STREAM_KINDS[stream]
        with self.result.file(self.column("shard")[row]).open("rb", buffering=0) as file:
            file.seek(self.column(f"{kind}_offset")[row])
            return file.read(self.column(f"{kind}_size")[row])

    def catalogue(self) -> Catalogue:
        index = table = self.index.read().to_pylist()
        if self.has_own_split:
            for row, clip in enumerate(index):
                clip["recording"] = digest(clip["source"])
                clip["content"] = content_hash(*(self.read(row, s) for s in STREAM_KINDS))
        else:
            table = pq.ParquetFile(self.result.file("clips.parquet")).read().to_pylist()
        rows = [Row(*(row[field.name] for field in fields(Row))) for row in table]
        clips = {
            clip["id"]: StoredClip(*((clip | {"row": row})[f.name] for f in fields(StoredClip)))
            for row, clip in enumerate(index)
        }
        return Catalogue(rows, clips, self.about.get("facts", {}), self.about["frames"])

    def own_split(self) -> ClassSplit:
        index, settings = self.index.read().to_pylist(), self.result.manifest.content["settings"]
        return ClassSplit(
            [(clip["id"], clip["split"]) for clip in index],
            {clip["word"]: clip["split"] for clip in index if clip["novel"]},
            as_authors=self.about["published"] or settings.get("by_track") is False,
            published=self.about["published"],
            notes=self.about["notes"],
        )

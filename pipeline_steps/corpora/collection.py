"""What the corpora of a user's own recordings share: their options, streams and spelling."""

import unicodedata
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import Field

from pipeline_steps.corpora.adapter import Adapter, absent
from pipeline_steps.corpora.streams import census, common_streams
from pipeline_steps.corpora.tables import BOTH
from pipeline_steps.fields import Section, Several
from protocat.errors import InputError
from protocat.recognition import spelling

ClipFrames = Annotated[int, Field(ge=5, le=75)]


class CollectionOptions(Section):
    novel_share: Annotated[float, Field(gt=0, lt=0.5)] = 0.2  # of words, to validate and to test
    held_out: Literal["speakers", "clips"] | None = None  # by default speakers, if enough
    streams: Several[Literal["audio", "video"]] | None = None  # by default those of the files


SomeOptions = TypeVar("SomeOptions", bound=CollectionOptions)


class Spellings:
    """Names that differ only in case, spacing or invisible characters are one, as first spelt."""

    def __init__(self) -> None:
        self.known: dict[str, str] = {}

    def __call__(self, name: str) -> str:
        name = " ".join(unicodedata.normalize("NFC", name).split())
        return self.known.setdefault(spelling.key(name), name)


class Collection(Adapter[SomeOptions]):
    reader = "pipeline_steps.corpora.face_reader"
    finds_faces = is_collection = True
    counts: Counter[str] | None = None  # of the recordings with each stream

    def recordings(self) -> list[Path]:
        """Every file that may be one, whatever its streams."""
        raise NotImplementedError

    def shard_options(self) -> dict[str, Any]:
        return self.options.model_dump(mode="json", exclude=set(CollectionOptions.model_fields))

    def split_options(self, split: int, remember: bool = False) -> dict[str, Any]:
        return self.options.model_dump(mode="json", include={"novel_share", "held_out"})

    def raw_options(self) -> dict[str, Any]:
        return super().raw_options() | {"streams": self.options.streams}

    def streams(self, remember: bool = False) -> tuple[str, ...] | None:
        if chosen := self.options.streams:
            return tuple(stream for stream in BOTH if stream in chosen)
        if not self.raw.exists():
            return None
        if self.counts is None:
            self.counts = census(list(filter(Path.exists, self.recordings())), remember)
        if not (streams := common_streams(self.counts)):
            raise InputError(
                f"{self.raw}: of {self.counts['any']} recordings, {self.counts['audio']} have "
                f"sound and {self.counts['video']} a picture. Keep those of one kind."
            )
        return streams

    def notices(self) -> list[str]:
        streams, counts = self.streams() or BOTH, self.counts or Counter()
        return [
            f"{self.raw}: only {counts[stream]} of {counts['any']} recordings have {stream}, so "
            f"{streams[0]} alone is used. `{self.name}.streams` chooses otherwise."
            for stream in BOTH
            if counts[stream] and stream not in streams
        ]

    def acquire(self, threads: int) -> None:
        if not self.raw_files():
            raise absent(self.raw, self.layout)

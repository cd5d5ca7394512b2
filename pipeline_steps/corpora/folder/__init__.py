"""A user's own recordings, with one word in each."""

import os
import unicodedata
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from pipeline_steps.corpora.adapter import Adapter, RawFiles, absent
from pipeline_steps.corpora.tables import ClipTable, Row
from pipeline_steps.fields import Section
from protocat.config import SAMPLES_PER_FRAME
from protocat.errors import InputError

SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".3gp", ".3g2"),
    *(".mts", ".m2ts", ".ts", ".wmv", ".flv", ".ogv", ".mxf"),
}
SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx"}


class FolderOptions(Section):
    clip_frames: Annotated[int, Field(ge=5, le=75)] = 25
    novel_share: Annotated[float, Field(gt=0, lt=0.5)] = 0.2  # of words, to validate and to test


def files_under(folder: Path, above: tuple[Path, ...] = ()) -> list[Path]:
    """Through links too, but not round in a circle."""
    files, place = [], folder.resolve()
    for name in sorted(os.listdir(folder)) if place not in above else []:
        if not name.startswith(".") and name.lower() not in SYSTEM_FILES:
            path = folder / name
            files += files_under(path, (*above, place)) if path.is_dir() else [path]
    return files


class Folder(Adapter[FolderOptions]):
    name, title, Options = "folder", "Your own recordings", FolderOptions
    layout = (
        "Expected a folder for each word, with a recording for each time it is said: "
        "WORD/*.mp4 or WORD/SPEAKER/*.mp4."
    )
    reader, splitter = "pipeline_steps.corpora.face_reader", f"{__name__}.split"
    finds_faces = is_collection = True

    def shard_options(self) -> dict[str, Any]:
        return {"clip_frames": self.options.clip_frames}

    def split_options(self, split: int, remember: bool = False) -> dict[str, Any]:
        return {"novel_share": self.options.novel_share}

    @cached_property
    def files(self) -> list[Path]:
        return files_under(self.raw) if self.raw.is_dir() else []

    def is_recording(self, path: Path) -> bool:
        return path.suffix.lower() in SUFFIXES and path.parent != self.raw

    def unread_files(self) -> list[Path]:
        return [path for path in self.files if not self.is_recording(path)]

    def raw_files(self) -> RawFiles | None:
        if not self.raw.exists():
            return None
        if recordings := list(filter(self.is_recording, self.files)):
            return RawFiles(self.raw, recordings)
        unread = f", and {self.files[0]} is not read as one" if self.files else ""
        raise InputError(f"{self.raw}: holds no recording of a word{unread}. {self.layout}")

    def acquire(self, threads: int) -> None:
        if not self.raw_files():
            raise absent(self.raw, self.layout)

    def clip_table(self) -> ClipTable:
        rows = []
        spellings: dict[str, str] = {}
        for path in filter(self.is_recording, self.files):
            source = path.relative_to(self.raw)
            word, *between, _ = source.parts
            word = " ".join(unicodedata.normalize("NFC", word).split())
            word = spellings.setdefault(word.casefold(), word)  # Hello/ and hello/ are one word
            speaker = between[0] if between else None
            rows.append(Row(source.as_posix(), word, source.as_posix(), speaker))
        frames = self.options.clip_frames
        return ClipTable(rows, frames, frames * SAMPLES_PER_FRAME)

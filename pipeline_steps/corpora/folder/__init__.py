"""A user's own recordings, with one word in each."""

import os
from functools import cached_property
from pathlib import Path

from pipeline_steps.corpora.adapter import RawFiles
from pipeline_steps.corpora.collection import ClipFrames, Collection, CollectionOptions, Spellings
from pipeline_steps.corpora.streams import SOUND_SUFFIXES, VIDEO_SUFFIXES, is_sound
from pipeline_steps.corpora.tables import ClipTable, Row
from protocat.config import SAMPLES_PER_FRAME
from protocat.errors import InputError

SUFFIXES = SOUND_SUFFIXES | VIDEO_SUFFIXES
SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx"}


class FolderOptions(CollectionOptions):
    clip_frames: ClipFrames = 25


def files_under(folder: Path, above: tuple[Path, ...] = ()) -> list[Path]:
    """Through links too, but not round in a circle."""
    files, place = [], folder.resolve()
    for name in sorted(os.listdir(folder)) if place not in above else []:
        if not name.startswith(".") and name.lower() not in SYSTEM_FILES:
            path = folder / name
            files += files_under(path, (*above, place)) if path.is_dir() else [path]
    return files


class Folder(Collection[FolderOptions]):
    name, title, Options = "folder", "Your own recordings", FolderOptions
    layout = (
        "Expected a folder for each word, with a video or a sound file for each time it is said: "
        "WORD/*.mp4 or WORD/SPEAKER/*.wav, for example."
    )
    splitter = f"{__name__}.split"

    @cached_property
    def files(self) -> list[Path]:
        return files_under(self.raw) if self.raw.is_dir() else []

    def recordings(self) -> list[Path]:
        return [f for f in self.files if f.suffix.lower() in SUFFIXES and f.parent != self.raw]

    def takes(self) -> list[Path]:
        needs_picture = "video" in (self.streams() or ())
        return [path for path in self.recordings() if not (needs_picture and is_sound(path))]

    def unread_files(self) -> list[Path]:
        takes = set(self.takes())
        return [path for path in self.files if path not in takes]

    def raw_files(self) -> RawFiles | None:
        if not self.raw.exists():
            return None
        if takes := self.takes():
            return RawFiles(self.raw, takes)
        if self.recordings():
            raise InputError(f"folder.streams: asks for video, but {self.raw} has only sound files")
        unread = f", and {self.files[0]} is not read as one" if self.files else ""
        raise InputError(f"{self.raw}: holds no recording of a word{unread}. {self.layout}")

    def clip_table(self) -> ClipTable:
        rows, words, speakers = [], Spellings(), Spellings()
        for path in self.takes():
            source = path.relative_to(self.raw)
            word, *between, _ = source.parts
            speaker = speakers(between[0]) if between else None
            rows.append(Row(source.as_posix(), words(word), source.as_posix(), speaker))
        frames = self.options.clip_frames
        return ClipTable(rows, frames, frames * SAMPLES_PER_FRAME)

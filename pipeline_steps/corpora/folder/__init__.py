"""A user's own recordings, with one word in each."""

from functools import cached_property
from pathlib import Path

from pipeline_steps.corpora.adapter import RawFiles
from pipeline_steps.corpora.collection import ClipFrames, Collection, CollectionOptions, Spellings
from pipeline_steps.corpora.streams import is_sound
from pipeline_steps.corpora.tables import ClipTable, Row
from protocat.config import SAMPLES_PER_FRAME
from protocat.errors import InputError
from protocat.media.listing import files_under, is_take


class FolderOptions(CollectionOptions):
    clip_frames: ClipFrames = 25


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
        return [path for path in self.files if is_take(path, self.raw)]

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

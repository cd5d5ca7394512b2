"""LRW-1000, or CAS-VSR-W1k (Yang et al., 2019), from its extracted folders."""

import os
from pathlib import Path
from typing import Any

from pydantic import PositiveInt

from pipeline_steps.corpora.adapter import Adapter, Extent, RawFiles, absent, extent_of_lists
from pipeline_steps.corpora.lists import LISTS, PAPER_WORDS
from pipeline_steps.corpora.lrw1000.annotations import (
    ANNOTATIONS,
    authors_words,
    commonest_words,
    frame_number,
    read_rows,
)
from pipeline_steps.corpora.lrw1000.reported import REPORTED
from pipeline_steps.corpora.tables import ClipTable, Row
from pipeline_steps.fields import Section, Triple, UserPath
from pipeline_steps.store.hashing import fingerprint
from protocat.errors import InputError

FRAMES, SAMPLES = 40, 26_880
WRAPPERS = (".", "LRW1000_Public", "CAS-VSR-W1k")
LAYOUTS = {
    "frames": ("images", "lip_images/lip_images", "lip_images"),
    "audio": ("audio/LRW1000_Public/audio", "audio"),
    "info": ("info", "."),
}
ACCESS = (
    "LRW-1000 is licensed: apply to lipreading@vipl.ict.ac.cn. Then link its extracted folder "
    f"there, with images/ or lip_images/, audio/ and info/{ANNOTATIONS}, or set lrw1000.frames, "
    "lrw1000.audio and lrw1000.info."
)


class Lrw1000Options(Section):
    words: Triple = (64, 16, 20)
    clips: PositiveInt = 600
    held_out: PositiveInt = 150
    align_audio: bool = False
    by_track: bool | None = None  # by default in every split but 0, which is the authors'
    lists: UserPath | None = None  # the authors' own, in place of a draw
    frames: UserPath | None = None
    audio: UserPath | None = None
    info: UserPath | None = None


class Lrw1000(Adapter[Lrw1000Options]):
    name, title, Options = "lrw1000", "LRW-1000", Lrw1000Options
    layout = f"Expected <frames>/<track>/1.jpg, <audio>/<audio id>.wav and <info>/{ANNOTATIONS}."
    reader, splitter = f"{__name__}.reader", f"{__name__}.split"
    access, reported = ACCESS, REPORTED
    licensed = comes_cropped = True

    def shard_options(self) -> dict[str, Any]:
        return {"words": sum(self.options.words), "align_audio": self.options.align_audio}

    def split_options(self, split: int, remember: bool = False) -> dict[str, Any]:
        options = self.options
        by_track = bool(split) if options.by_track is None else options.by_track
        chosen = options.model_dump(mode="json", include={"words", "clips", "held_out"})
        if not options.lists:
            return chosen | {"by_track": by_track}
        if by_track or split:
            raise InputError("lrw1000.lists fixes the split: drop `by_track` and other splits")
        files = [options.lists / f"{name}.csv" for name in LISTS]
        if missing := [path for path in files if not path.is_file()]:
            raise InputError(f"lrw1000.lists: {missing[0]} is not a file")
        return {"by_track": False, "lists": fingerprint(options.lists, files, remember)}

    def sound_window(self, frames: int) -> dict[str, int]:
        if self.options.align_audio:
            return super().sound_window(frames)
        return {"first_frame": 13, "frames": 16}  # the authors' sound starts at its word

    def place(self, kind: str) -> Path | None:
        candidates = [self.raw / wrapper / name for wrapper in WRAPPERS for name in LAYOUTS[kind]]
        if chosen := getattr(self.options, kind):
            candidates = [chosen.absolute()]
        inside = ANNOTATIONS if kind == "info" else "."
        return next((path for path in candidates if (path / inside).exists()), None)

    def places(self) -> dict[str, Path]:
        found = {}
        for kind in LAYOUTS:
            if (path := self.place(kind)) is None:
                where = getattr(self.options, kind) or self.raw
                raise absent(where, f"Its {kind} folder was not found. {ACCESS}")
            found[kind] = path
        return found

    def raw_files(self) -> RawFiles | None:
        """The annotations, and the names of the sounds and tracks, which are too many to read."""
        if not all(map(self.place, LAYOUTS)):
            return None
        found = self.places()
        names = [sorted(os.listdir(found[kind])) for kind in ("audio", "frames")]
        return RawFiles(found["info"], [found["info"] / ANNOTATIONS], names=names)

    def usual_extent(self) -> Extent:
        return extent_of_lists(self.options, self.options.clips, 3000, FRAMES)  # a guess at 3000

    def acquire(self, threads: int) -> None:
        self.places()

    def clip_table(self) -> ClipTable:
        """The commonest words' clips that have a sound and fit the window, in the file's order."""
        found, count = self.places(), sum(self.options.words)
        rows = read_rows(found["info"] / ANNOTATIONS)
        rows = [row for row in rows if frame_number(row.end) - frame_number(row.start) <= FRAMES]
        sounds = set(os.listdir(found["audio"]))
        usable = [row for row in rows if row.sound in sounds]
        words = set(commonest_words(usable, count))
        if len(words) < count and len(usable) < len(rows):
            raise InputError(
                f"{found['audio']}: has the sound of only {len(usable)} of the {len(rows)} clips "
                f"in {ANNOTATIONS}, which leaves {len(words)} of {count} words. {self.layout}"
            )
        if len(words) < count:
            raise InputError(
                f"{found['info'] / ANNOTATIONS}: has {len(words)} words, but a split takes {count}"
            )
        if count == sum(PAPER_WORDS):
            words.update(authors_words())
        problems = [
            (str(row.sound), "this sound is missing, so its clip is left out of the draw")
            for row in rows
            if row.word in words and row.sound not in sounds
        ]
        return ClipTable([row for row in usable if row.word in words], FRAMES, SAMPLES, problems)

    def sources(self, rows: list[Row], scratch: Path) -> Path:
        """One folder with links to the frames and the sound, wherever the layout has them."""
        for kind, path in self.places().items():
            (scratch / kind).symlink_to(path.absolute())
        return scratch

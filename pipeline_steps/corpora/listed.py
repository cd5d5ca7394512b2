"""A corpus that only lists its clips: the manifest, or a user's own in corpora/NAME.py."""

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from pipeline_steps.corpora.adapter import RawFiles
from pipeline_steps.corpora.collection import ClipFrames, Collection, CollectionOptions, Spellings
from pipeline_steps.corpora.tables import PARTS, ClipTable, Row
from protocat.config import FRAME_RATE, SAMPLES_PER_FRAME
from protocat.errors import InputError

CLIP_LENGTHS, USUAL_LENGTH = (13, 25, 50, 75), 25  # frames
FITTING_SHARE = 0.9  # of the words, which a clip of the chosen length holds whole
# Times in another unit, or with a mark for thousands, make words shorter or longer than this.
WORD_SECONDS = (0.005, 9.5)
PART_NAMES = {part: part for part in PARTS} | {"training": "train", "testing": "test"}
PART_NAMES |= dict.fromkeys(["valid", "validation", "dev"], "val")


@dataclass(frozen=True)
class Entry:
    """One time that a word is said."""

    file: str | Path  # under the corpus's `raw` folder, with that folder in front or not
    word: str
    start: float | None = None  # in seconds; without times, the word is found by its sound
    end: float | None = None
    speaker: str | None = None
    part: str | None = None
    place: str = ""  # where it is listed, for errors

    def as_read(self) -> "Entry":
        """A user's code may give its times as text, and anything as a file."""
        start, end = (None if time is None else float(time) for time in (self.start, self.end))
        return replace(self, file=Path(self.file), start=start, end=end)

    @property
    def id(self) -> str:
        return str(self.file) if self.start is None else f"{self.file}@{self.start}-{self.end}"


class ListedOptions(CollectionOptions):
    clip_frames: ClipFrames | None = None  # by default, to suit the words' times


def fault_in_times(start: float | None, end: float | None) -> str | None:
    if start is None or end is None:
        return None if start is end else "give both `start` and `end`, or neither"
    if not 0 <= start < end < math.inf:
        return f"`start` ({start:g}) must be at least 0, and before `end` ({end:g})"
    if not WORD_SECONDS[0] < end - start < WORD_SECONDS[1]:
        return (
            f"a word cannot last {end - start:g} s: give `start` and `end` in seconds, with no "
            "mark for thousands"
        )
    return None


def fitting_length(seconds: list[float]) -> int:
    needed = sorted(seconds)[math.ceil(FITTING_SHARE * len(seconds)) - 1]
    return next((n for n in CLIP_LENGTHS if needed <= n / FRAME_RATE + 1e-6), CLIP_LENGTHS[-1])


class Listed(Collection[Any]):
    Options: ClassVar[type[CollectionOptions]] = ListedOptions
    splitter = "pipeline_steps.corpora.drawing"
    listed_in: ClassVar[str]  # the file that errors name

    def entries(self) -> Iterable[Entry]:
        raise NotImplementedError

    def tidied(self, entry: Entry, words: Spellings, speakers: Spellings) -> Entry:
        path = Path(entry.file)
        file = os.path.normpath(path.relative_to(self.raw) if self.raw in path.parents else path)
        place = entry.place or f"{self.listed_in}, entry for {file}"
        word = words("" if entry.word is None else str(entry.word))
        if not word:
            raise InputError(f"{place}: the word is empty")
        if not os.path.isfile(self.raw / file):
            raise InputError(f"{place}: {file!r} is not a file. Paths start from {self.raw}.")
        if fault := fault_in_times(entry.start, entry.end):
            raise InputError(f"{place}: {fault}")
        part = PART_NAMES.get(str(entry.part).strip().lower())
        if entry.part and not part:
            raise InputError(f"{place}: the part is {entry.part!r}; choose from train, val, test")
        speaker = None if entry.speaker is None else speakers(str(entry.speaker))
        return Entry(file, word, entry.start, entry.end, speaker or None, part, place)

    @cached_property
    def listing(self) -> list[Entry]:
        """The entries, checked, and in an order that does not depend on how they were listed."""
        words, speakers = Spellings(), Spellings()
        entries = [self.tidied(entry, words, speakers) for entry in self.entries()]
        if not entries:
            raise InputError(f"{self.listed_in}: lists no clip. {self.layout}")
        for column in ("speaker", "part"):
            lacking = [entry for entry in entries if getattr(entry, column) is None]
            if 0 < len(lacking) < len(entries):
                raise InputError(
                    f"{lacking[0].place}: has no {column}; give all clips one, or none"
                )
        by_id: dict[str, Entry] = {}
        timed = {entry.file for entry in entries if entry.start is not None}
        for entry in entries:
            if entry.start is None and entry.file in timed:
                raise InputError(f"{entry.place}: has no times, as other clips of its file do")
            if replace(first := by_id.setdefault(entry.id, entry), place=entry.place) != entry:
                raise InputError(
                    f"{entry.place}: has the same file and times as {first.place}, but another "
                    "word, speaker or part"
                )
        return sorted(by_id.values(), key=lambda entry: (entry.file, entry.start, entry.end))

    def recordings(self) -> list[Path]:
        return [self.raw / file for file in dict.fromkeys(entry.file for entry in self.listing)]

    def raw_files(self) -> RawFiles | None:
        if not self.raw.exists():
            return None
        names = [[e.id, e.word, e.speaker or "", e.part or ""] for e in self.listing]
        return RawFiles(self.raw, self.recordings(), names=names)

    def refuse_late_words(self) -> None:
        from protocat.media.decode import Decoder

        for last in {e.file: e for e in self.listing if e.start is not None}.values():
            try:
                with Decoder(self.raw / last.file, live=False) as decoder:
                    seconds = decoder.seconds()
            except InputError:  # its clips will be skipped and counted
                continue
            if last.start is not None and last.start >= seconds:
                raise InputError(
                    f"{last.place}: starts at {last.start:g} s, but {last.file} lasts "
                    f"{seconds:.2f} s"
                )

    def clip_table(self) -> ClipTable:
        self.refuse_late_words()
        entries = self.listing
        timed = [e.end - e.start for e in entries if e.start is not None and e.end is not None]
        untimed = [USUAL_LENGTH / FRAME_RATE] * (len(entries) - len(timed))
        frames = self.options.clip_frames or fitting_length(timed + untimed)
        rows = [Row(e.id, e.word, str(e.file), e.speaker, e.start, e.end) for e in entries]
        facts = {"parts": {entry.id: entry.part for entry in entries if entry.part}}
        return ClipTable(rows, frames, frames * SAMPLES_PER_FRAME, facts=facts)

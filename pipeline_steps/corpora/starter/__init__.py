"""What the starter model learns from: Arabic Speech Commands, and many synthesised words.

The real speakers teach it what voices differ in, and the synthetic words what words differ in.
Only real speech is held out, as in the `arabic` corpus.
"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from pipeline_steps.corpora.adapter import Adapter, Extent, RawFiles, absent
from pipeline_steps.corpora.arabic import FRAMES, Arabic, ArabicOptions
from pipeline_steps.corpora.tables import ClipTable, Row
from protocat.config import SAMPLES_PER_FRAME

REAL = "arabic"  # the first part of a real clip's word, id and source
COPIES = 2  # of each synthetic recording, each altered in its own way


class StarterOptions(ArabicOptions):
    words: Annotated[int, Field(ge=1, le=5000)] = 1000  # to synthesise


class Starter(Adapter[StarterOptions]):
    name, title, Options = "starter", "Arabic Speech Commands with synthetic words", StarterOptions
    layout = "Remove it, and the words are synthesised afresh."
    reader, splitter = f"{__name__}.reader", f"{__name__}.split"
    credit = f"{Arabic.credit} The synthetic words are in Piper's voices."

    @property
    def arabic(self) -> Arabic:
        return Arabic(self.options, self.raw.with_name(Arabic.name))

    @property
    def synthesised(self) -> Path:
        return self.raw / f"{self.options.words}-words"

    def streams(self, remember: bool = False) -> tuple[str, ...]:
        return ("audio",)

    def shard_options(self) -> dict[str, Any]:
        return self.arabic.shard_options() | {"words": self.options.words}

    def split_options(self, split: int, remember: bool = False) -> dict[str, Any]:
        return {}

    def source(self, path: Path) -> str:
        return path.relative_to(self.raw.parent).as_posix()

    def rows(self) -> list[Row]:
        root = self.arabic.root()
        rows = [
            replace(row, word=f"{REAL} {row.word}", source=self.source(root / row.source))
            for row in self.arabic.rows()
        ]
        for path in sorted(self.synthesised.glob("*/*.wav")):
            word, voice = path.parent.name, path.stem
            for copy in range(COPIES):
                rows.append(Row(f"{word}/{voice}-{copy}", word, self.source(path), voice))
        return rows

    def raw_files(self) -> RawFiles | None:
        if not (self.synthesised.is_dir() and self.arabic.rows()):
            return None
        sources = sorted({row.source for row in self.rows()})
        return RawFiles(self.raw.parent, [self.raw.parent / source for source in sources])

    def can_acquire(self) -> bool:
        return self.may_fill()

    def usual_extent(self) -> Extent:
        real, words = self.arabic.usual_extent(), self.options.words
        more = 3 * COPIES * words
        return replace(
            real, clips=real.clips + more, train=real.train + more, base=real.base + words
        )

    def acquire(self, threads: int) -> None:
        from pipeline_steps.corpora.starter.synthesis import synthesise

        self.arabic.acquire(threads)
        if self.synthesised.is_dir():
            return
        if not self.may_fill():
            raise absent(self.synthesised, f"Remove {self.raw}, and it is synthesised afresh.")
        self.claim()
        synthesise(self.options.words, self.raw / ".generating", threads).replace(self.synthesised)

    def clip_table(self) -> ClipTable:
        return ClipTable(self.rows(), FRAMES, FRAMES * SAMPLES_PER_FRAME)

    def sources(self, rows: list[Row], scratch: Path) -> Path:
        return self.raw.parent

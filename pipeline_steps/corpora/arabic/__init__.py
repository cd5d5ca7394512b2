"""The Arabic Speech Commands dataset (Ghandoura, Hjabo and Al Dakkak, 2021; CC BY 4.0).

Thirty speakers say forty words ten times each, in sound files of one second.
"""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from pipeline_steps.corpora.adapter import Adapter, Extent, RawFiles, absent
from pipeline_steps.corpora.tables import ClipTable, Row
from pipeline_steps.fields import Section, Several, Url
from protocat.config import FRAME_RATE, SAMPLES_PER_FRAME
from protocat.errors import InputError

FRAMES = 25
FILE_NAME = re.compile(r"(\d{8})_NO_\d\d\.(wav|opus)")  # the speaker, and then the round


class ArabicOptions(Section):
    speakers: Several[Annotated[int, Field(ge=1, le=30)]] | None = None  # by default all present
    url: Url = "https://api.github.com"


class Arabic(Adapter[ArabicOptions]):
    name, title, Options = "arabic", "Arabic Speech Commands", ArabicOptions
    layout = "Expected WORD/00000001_NO_01.wav (or .opus), there or in dataset/."
    reader, splitter = "pipeline_steps.corpora.face_reader", f"{__name__}.split"
    credit = "From Arabic Speech Commands (Ghandoura, Hjabo and Al Dakkak, 2021; CC BY 4.0)."

    def streams(self, remember: bool = False) -> tuple[str, ...]:
        return ("audio",)

    def shard_options(self) -> dict[str, Any]:
        return {"speakers": self.options.speakers and sorted(self.options.speakers)}

    def split_options(self, split: int, remember: bool = False) -> dict[str, Any]:
        return {}

    def root(self) -> Path:
        return self.raw / "dataset" if (self.raw / "dataset").is_dir() else self.raw

    def rows(self) -> list[Row]:
        """A WAV file takes the place of its Opus copy."""
        rows, wanted = {}, self.options.speakers
        for path in sorted(self.root().glob("[!.]*/*")):
            if (match := FILE_NAME.fullmatch(path.name)) and int(match[1]) in (wanted or range(99)):
                word, source = re.sub("[-_]", " ", path.parent.name), "/".join(path.parts[-2:])
                name, seconds = f"{word}/{path.stem}", FRAMES / FRAME_RATE
                rows[name] = Row(name, word, source, str(int(match[1])), 0.0, seconds)
        return list(rows.values())

    def raw_files(self) -> RawFiles | None:
        root, rows = self.root(), self.rows()
        return RawFiles(root, [root / row.source for row in rows]) if rows else None

    def can_acquire(self) -> bool:
        return self.may_fill()

    def usual_extent(self) -> Extent:
        n = len(self.options.speakers or {row.speaker for row in self.rows()}) or 30
        return Extent(400 * n, 135 * n, 65 * n, 70 * n, 24, FRAMES, download=430e6)

    def acquire(self, threads: int) -> None:
        from pipeline_steps.corpora.arabic.release import fetch_release

        if not (self.rows() or (self.raw / "dataset").is_dir()) and self.may_fill():
            self.claim()
            fetch_release(self.options.url, self.raw)
        present = {row.speaker for row in self.rows()}
        if missing := [str(n) for n in self.options.speakers or [] if str(n) not in present]:
            raise InputError(f"arabic.speakers: {self.raw} has no file of {', '.join(missing)}")
        if not present:
            raise absent(self.raw, self.layout)

    def clip_table(self) -> ClipTable:
        return ClipTable(self.rows(), FRAMES, FRAMES * SAMPLES_PER_FRAME)

    def sources(self, rows: list[Row], scratch: Path) -> Path:
        return self.root()

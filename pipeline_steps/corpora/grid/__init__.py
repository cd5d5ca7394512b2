"""GRID (Cooke, Barker, Cunningham and Shao, 2006; CC BY 4.0): sentences with word times."""

import re
import shutil
import zipfile
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, PositiveInt

from pipeline_steps.corpora.adapter import Adapter, Extent, RawFiles, absent
from pipeline_steps.corpora.grid.words import WORDS
from pipeline_steps.corpora.tables import ClipTable, Row
from pipeline_steps.fields import Section, Several, Url
from protocat.config import SAMPLES_PER_FRAME
from protocat.errors import InputError

RECORD = 3625687  # on Zenodo
FRAMES = 13
TICKS_PER_SECOND = 25_000
Speaker = Annotated[PositiveInt, BeforeValidator(lambda name: re.sub("^s", "", str(name)))]


class GridOptions(Section):
    speakers: Several[Speaker] = [1]
    held_out: Literal["sentences", "speakers"] = "sentences"
    url: Url = "https://zenodo.org"


def spoken_words(path: Path) -> list[tuple[str, float, float]]:
    """Each word with its start and end in seconds."""
    words = []
    for number, line in enumerate(path.read_text(encoding="utf-8-sig").splitlines(), 1):
        match line.lower().split():
            case [] | [_, _, "sil" | "sp"]:
                pass
            case [start, end, word] if start.isdecimal() and end.isdecimal() and word in WORDS:
                words.append((word, int(start) / TICKS_PER_SECOND, int(end) / TICKS_PER_SECOND))
            case _:
                raise ValueError(f"line {number} is not `start end word` with a word of GRID")
    if not words:
        raise ValueError("holds no word")
    return words


class Grid(Adapter[GridOptions]):
    name, title, Options = "grid", "GRID", GridOptions
    layout = "Expected sN/*.mpg (or *.mp4) and alignments/sN/*.align."
    reader, splitter = "pipeline_steps.corpora.face_reader", f"{__name__}.split"
    credit = "From GRID (Cooke, Barker, Cunningham and Shao, 2006; CC BY 4.0)."
    finds_faces = True

    def shard_options(self) -> dict[str, Any]:
        return {"speakers": sorted(self.options.speakers)}

    def split_options(self, split: int, remember: bool = False) -> dict[str, Any]:
        if self.options.held_out == "speakers" and len(self.options.speakers) < 3:
            raise InputError("grid.held_out: holding out speakers needs at least three of them")
        return {"held_out": self.options.held_out}

    def videos(self, speaker: int) -> dict[str, Path]:
        files = sorted((self.raw / f"s{speaker}").glob("[!.]*"))
        return {path.stem: path for path in files if path.suffix.lower() in (".mpg", ".mp4")}

    def alignments(self, speaker: int, sentences: set[str]) -> Path:
        """Many official folders bear the wrong speaker's number, so go by their sentences."""
        own = self.raw / "alignments" / f"s{speaker}"

        def matches(folder: Path) -> int:
            return len(sentences & {path.stem for path in folder.glob("*.align")})

        if matches(own) > 0.9 * len(sentences):
            return own
        return max([own, *sorted(self.raw.glob("alignments/s*"))], key=matches)

    def raw_files(self) -> RawFiles | None:
        files = []
        for speaker in self.options.speakers:
            if not (found := self.videos(speaker)):
                return None
            files += [*found.values(), *self.alignments(speaker, set(found)).glob("*.align")]
        return RawFiles(self.raw, files)

    def unfetched(self) -> list[str]:
        """The names of the folders that are missing, each of which is a zip file on Zenodo."""
        speakers = [f"s{speaker}" for speaker in self.options.speakers if not self.videos(speaker)]
        return speakers if (self.raw / "alignments").is_dir() else ["alignments", *speakers]

    def can_acquire(self) -> bool:
        return self.may_fill()

    def usual_extent(self) -> Extent:
        n = len(self.options.speakers)
        return Extent(6000 * n, 2600 * n, 900 * n, 1200 * n, 33, FRAMES, download=420e6 * n)

    def acquire(self, threads: int) -> None:
        from pipeline_steps.corpora.download import download, fetch_json

        if not (missing := self.unfetched()):
            return
        if not self.may_fill():
            raise absent(self.raw / missing[0], self.layout)
        url = self.options.url
        advice = f"Connect, or link a copy to {self.raw}. {self.layout}"
        try:
            files = fetch_json(f"{url}/api/records/{RECORD}")["files"]
            md5s = {file["key"]: file["checksum"].removeprefix("md5:") for file in files}
        except InputError as error:
            raise type(error)(f"{error}. {advice}") from None
        except (KeyError, TypeError):
            raise InputError(f"{url}: did not list GRID's files. {advice}") from None
        if unknown := [name for name in missing if f"{name}.zip" not in md5s]:
            raise InputError(f"grid.speakers: GRID has no video of {', '.join(unknown)}")
        self.claim()
        for name in missing:
            archive, scratch = self.raw / f"{name}.zip", self.raw / "unpacking"
            address = f"{url}/records/{RECORD}/files/{archive.name}?download=1"
            download(address, archive, md5s[archive.name])
            shutil.rmtree(scratch, ignore_errors=True)
            with zipfile.ZipFile(archive) as content:
                content.extractall(scratch)
            (scratch / name).replace(self.raw / name)
            shutil.rmtree(scratch)
            archive.unlink()

    def clip_table(self) -> ClipTable:
        rows, problems = [], []
        for number in sorted(self.options.speakers):
            found, speaker = self.videos(number), f"s{number}"
            folder = self.alignments(number, set(found))
            for name, video in found.items():
                try:
                    words = spoken_words(path := folder / f"{name}.align")
                except (OSError, ValueError) as error:
                    problems.append((str(path), getattr(error, "strerror", None) or str(error)))
                    continue
                source = f"{speaker}/{video.name}"
                rows += [
                    Row(f"{speaker}/{name}/{position}", word, source, speaker, start, end)
                    for position, (word, start, end) in enumerate(words)
                ]
            for name in sorted({path.stem for path in folder.glob("*.align")} - set(found)):
                problems.append((f"{self.raw}/{speaker}/{name}", "has an alignment but no video"))
        return ClipTable(rows, FRAMES, FRAMES * SAMPLES_PER_FRAME, problems)

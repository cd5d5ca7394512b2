"""What an adapter gives the pipeline: a table of clips, and a draw of them into parts."""

from dataclasses import dataclass, field
from typing import Any

PARTS = ("train", "val", "test")
BOTH = ("audio", "video")  # the streams of a corpus that does not say otherwise


@dataclass(frozen=True)
class Row:
    id: str
    word: str
    source: str
    speaker: str | None = None
    start: float | None = None  # of the word in its source, in seconds; None if not known
    end: float | None = None
    sound: str | None = None  # where that is a file of its own


@dataclass(frozen=True)
class ClipTable:
    rows: list[Row]
    frames: int
    samples: int
    problems: list[tuple[str, str]] = field(default_factory=list)  # what was left out, and why
    facts: dict[str, Any] = field(default_factory=dict)  # that a draw needs, beside the rows


@dataclass(frozen=True)
class ClassSplit:
    clips: list[tuple[str, str]]  # each id with its part
    novel: dict[str, str]  # each validation and test word with its part
    by_speaker: bool = False  # whether whole speakers are held out
    as_authors: bool = False  # whether it must stay as the authors draw it, overlap and all
    published: bool = False  # whether it provably has the authors' lists
    notes: list[str] = field(default_factory=list)

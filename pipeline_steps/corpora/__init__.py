"""Only an adapter knows a corpus. Each is a module with these functions:

fingerprint(raw, settings) -> "form:hash", or None where the raw data is absent
acquire(raw, settings, threads) -> None
clip_table(raw, settings) -> ClipTable
sources(raw, settings, rows, scratch) -> the folder that the rows' paths start from (optional)
"""

from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

from protocat.errors import InputError

RAW = Path("data/raw")
OURS = ".acquired"  # marks a folder that the pipeline made, and so may add to
Options = dict[str, Any]


@dataclass(frozen=True)
class Facts:
    title: str
    reader: Literal["box", "faces", "pictures"]
    licensed: bool = False
    synthetic: bool = False
    changes: bool = False  # clips come and go, so the fingerprint is part of the key


CORPORA = {
    "demo": Facts("Demo (synthetic data)", "box", synthetic=True),
    "grid": Facts("GRID", "faces"),
    "lrw": Facts("LRW", "box", licensed=True),
    "lrw1000": Facts("LRW-1000", "pictures", licensed=True),
    "folder": Facts("Your own recordings", "faces", changes=True),
}


@dataclass(frozen=True)
class Row:
    id: str
    word: str
    source: str
    split: str  # train, val or test
    novel: bool
    speaker: str | None = None
    start: float | None = None  # of the word in its source, in seconds; None if not known
    end: float | None = None
    sound: str | None = None  # where that is a file of its own


@dataclass(frozen=True)
class ClipTable:
    rows: list[Row]
    frames: int
    samples: int
    published: bool = False  # whether this is provably the authors' split
    problems: list[tuple[str, str]] = field(default_factory=list)  # what was left out, and why
    notes: list[str] = field(default_factory=list)


def adapter(corpus: str) -> ModuleType:
    return import_module(f"pipeline_steps.corpora.{corpus}")


def may_fill(raw: Path) -> bool:
    """Nothing is ever written into a folder that the user supplied."""
    if raw.is_symlink():
        return False
    return not raw.exists() or (raw / OURS).exists() or not any(raw.iterdir())


def claim(raw: Path) -> None:
    raw.mkdir(parents=True, exist_ok=True)
    (raw / OURS).touch()


def absent(raw: Path, advice: str) -> InputError:
    return InputError(f"{raw}: these shards need the raw data, which is not there. {advice}")

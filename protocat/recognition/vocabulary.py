"""Enrolled words. They share one file, which is only ever replaced whole, under a lock."""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path

import numpy as np
from filelock import FileLock

from protocat.errors import InputError
from protocat.files import GENERATED, replacing
from protocat.media.clip import Clip
from protocat.recognition import archives

FORMAT = 2  # adds each take's `speech` and `file`
NAME = "words.safetensors"
LOCK = ".lock"
UNKNOWN = "unknown"


@dataclass(frozen=True)
class Example:
    """One enrolled clip. `arrays` has its "video" and "audio", and "MODALITY/STREAM" embeddings."""

    word: str
    centre: float  # of the word in the stored stretch, in seconds
    crop_width: float
    model: str  # that made the embeddings
    arrays: dict[str, np.ndarray]
    # The whole utterance's start and end in the stretch, or None for one word of a sentence.
    speech: tuple[float, float] | None = None
    file: str | None = None

    @property
    def clip(self) -> Clip:
        return Clip(self.arrays.get("video"), self.arrays.get("audio"))

    @cached_property
    def id(self) -> str:
        total = hashlib.sha256(f"{self.word} {self.centre}".encode())
        for name in sorted(self.arrays.keys() & {"audio", "video"}):
            total.update(self.arrays[name].tobytes())
        return total.hexdigest()[:16]


def numbered(examples: list[Example]) -> dict[str, int]:
    """By id, each one's number among the takes of its word, from 1."""
    counts: Counter[str] = Counter()
    numbers = {}
    for example in examples:
        counts[example.word] += 1
        numbers[example.id] = counts[example.word]
    return numbers


def described(example: Example) -> dict[str, object]:
    values = {field.name: getattr(example, field.name) for field in fields(example)}
    return values | {"arrays": list(example.arrays)}


def file_version(folder: Path) -> tuple[int, int, int] | None:
    """Differs once the file has been replaced."""
    if not (path := folder / NAME).exists():
        return None
    status = path.stat()
    return status.st_ino, status.st_size, status.st_ctime_ns


def read(folder: Path) -> list[Example]:
    if not os.path.lexists(path := folder / NAME):
        return []
    remedy = "restore it, or delete it and enrol the words again"
    listing, arrays = archives.read(path, FORMAT, remedy, key="examples")
    examples = []
    for number, values in enumerate(json.loads(listing)):
        own = {name: arrays[f"{number}/{name}"] for name in values["arrays"]}
        examples.append(Example(**values | {"arrays": own}))
    return examples


def require_own(folder: Path) -> None:
    if (folder.resolve().parent / GENERATED).exists():
        raise InputError(
            f"{folder}: the pipeline overwrites this folder. Copy it elsewhere, and use the copy."
        )


@contextmanager
def editing(folder: Path) -> Iterator[list[Example]]:
    """Yield the examples, and store them if the block succeeds."""
    require_own(folder)
    with FileLock(folder / LOCK):
        examples = read(folder)
        yield examples
        examples = list({example.id: example for example in examples}.values())
        listing = json.dumps(list(map(described, examples)))
        arrays = {
            f"{number}/{name}": values
            for number, example in enumerate(examples)
            for name, values in example.arrays.items()
        }
        hide_from_git(folder)
        archives.write(folder / NAME, FORMAT, listing, arrays, key="examples")


def hide_from_git(folder: Path) -> None:
    """Ignore the whole folder or, where the user has a .gitignore, add the words to that."""
    path, ours = folder / ".gitignore", [f"/{LOCK}".encode(), f"/{NAME}".encode()]
    if not path.exists():
        text = b"*\n"
    else:
        text = path.read_bytes()
        # A rule counts only if no exception follows it, and git reads no .gitignore that is a link.
        rules = (b"\n" + text).rpartition(b"\n!")[2].splitlines()[1:]
        if (b"*" in rules or set(ours) <= set(rules)) and not path.is_symlink():
            return
        text += b"\n".join([b"", b"# Enrolled faces and voices.", *ours, b""])
    with replacing(path) as scratch:
        scratch.write_bytes(text)

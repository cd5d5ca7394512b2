"""Enrolled words. They share one file, which is only ever replaced whole, under a lock."""

import hashlib
import json
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from protocat.errors import InputError
from protocat.files import replacing

FORMAT = 1
NAME = "words.safetensors"
UNKNOWN = "unknown"
LONGEST_WORD = 100


@dataclass(frozen=True)
class Example:
    """One enrolled clip. `arrays` has its "video" and "audio", and "MODALITY/STREAM" embeddings."""

    word: str
    centre: float  # of the word in the stored stretch, in seconds
    crop_width: float
    model: str  # that made the embeddings
    arrays: dict[str, np.ndarray]

    @property
    def id(self) -> str:
        total = hashlib.sha256(f"{self.word} {self.centre}".encode())
        for name in sorted(self.arrays.keys() & {"audio", "video"}):
            total.update(self.arrays[name].tobytes())
        return total.hexdigest()[:16]


def normalise(word: str) -> str:
    """The one form of a word that looks the same however it was typed."""
    word = " ".join(unicodedata.normalize("NFC", word).split())
    if not 0 < len(word) <= LONGEST_WORD or any(
        unicodedata.category(c) in ("Cc", "Cs") for c in word
    ):
        raise InputError(
            f"{word[:LONGEST_WORD]!r}: a word is 1 to {LONGEST_WORD} printable characters"
        )
    return word


def content_hash(listing: str, arrays: dict[str, np.ndarray]) -> str:
    total = hashlib.sha256(listing.encode())
    for name in sorted(arrays):
        total.update(name.encode() + arrays[name].tobytes())
    return total.hexdigest()


def file_version(folder: Path) -> tuple[int, int, int] | None:
    """Differs once the file has been replaced."""
    if not (path := folder / NAME).exists():
        return None
    status = path.stat()
    return status.st_ino, status.st_size, status.st_ctime_ns


def read(folder: Path) -> list[Example]:
    if not (path := folder / NAME).exists():
        return []
    try:
        with safe_open(path, "numpy") as file:
            header, arrays = file.metadata(), {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if int(header["format"]) > FORMAT:
            raise InputError(f"{path}: made by a newer Proto-CAT; upgrade to read it")
        intact = header["sha256"] == content_hash(header["examples"], arrays)
    except (SafetensorError, KeyError, TypeError):
        intact = False
    if not intact:
        raise InputError(f"{path}: damaged; restore it, or delete it and enrol the words again")
    return [
        Example(
            **fields | {"arrays": {name: arrays[f"{number}/{name}"] for name in fields["arrays"]}}
        )
        for number, fields in enumerate(json.loads(header["examples"]))
    ]


@contextmanager
def editing(folder: Path) -> Iterator[list[Example]]:
    """Yield the examples, and store them if the block succeeds."""
    place = folder.resolve()
    if (
        place.parent.parts[-2:] == ("results", "models")
        and (place.parents[2] / "Snakefile").exists()
    ):
        raise InputError(
            f"{folder}: the pipeline overwrites this folder. Copy it elsewhere, and use the copy."
        )
    with FileLock(folder / ".lock"):
        examples = read(folder)
        yield examples
        examples = list({example.id: example for example in examples}.values())
        listing = json.dumps(
            [vars(example) | {"arrays": list(example.arrays)} for example in examples]
        )
        arrays = {
            f"{number}/{name}": np.ascontiguousarray(values)
            for number, example in enumerate(examples)
            for name, values in example.arrays.items()
        }
        header = {
            "format": str(FORMAT),
            "examples": listing,
            "sha256": content_hash(listing, arrays),
        }
        with replacing(folder / NAME) as scratch:
            scratch.write_bytes(save(arrays, header))

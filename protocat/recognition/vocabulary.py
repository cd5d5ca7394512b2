"""Enrolled words: a list of the takes, and for each a file of its recording and one of embeddings.

Those files are named by their content and never change. An edit writes the new ones, replaces the
list, and then deletes what is no longer listed. So it costs little however many takes there are,
and a crash at any point loses nothing.
"""

import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock

from protocat.config import STREAMS
from protocat.errors import InputError
from protocat.files import GENERATED, copy_permissions, replacing, write_text
from protocat.media.clip import Clip
from protocat.recognition import archives
from protocat.recognition.archives import Arrays, Sealed

FORMAT = 3  # moves the arrays out of the list
NAME = "words.safetensors"
FOLDER, TAKE_FILE = "words", re.compile(r"[0-9a-f]{32}\.safetensors")
LOCK = ".lock"
UNKNOWN = "unknown"


@dataclass(frozen=True)
class Example:
    """One enrolled clip."""

    word: str
    centre: float  # of the word in the stored stretch, in seconds
    crop_width: float
    recording: Sealed  # its "video" and "audio"
    embeddings: Sealed  # as "MODALITY/STREAM"
    model: str  # that made the embeddings
    # The whole utterance's start and end in the stretch, or None for one word of a sentence.
    speech: tuple[float, float] | None = None
    file: str | None = None

    @property
    def clip(self) -> Clip:
        return Clip(self.recording.arrays.get("video"), self.recording.arrays.get("audio"))

    @cached_property
    def id(self) -> str:
        content = f"{self.word} {self.centre} {self.recording.hash}"
        return hashlib.sha256(content.encode()).hexdigest()[:16]

    @cached_property
    def entry(self) -> str:
        """Its line in the list."""
        values = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return json.dumps(values, default=lambda sealed: [sealed.hash, sealed.names])


def numbered(examples: list[Example]) -> dict[str, int]:
    """By id, each one's number among the takes of its word, from 1."""
    counts: Counter[str] = Counter()
    numbers = {}
    for example in examples:
        counts[example.word] += 1
        numbers[example.id] = counts[example.word]
    return numbers


def file_version(folder: Path) -> tuple[int, int, int] | None:
    """Differs once the list has been replaced."""
    if not (path := folder / NAME).exists():
        return None
    status = path.stat()
    return status.st_ino, status.st_size, status.st_ctime_ns


def read(folder: Path, known: Iterable[Example] = ()) -> list[Example]:
    """Those that are `known` already are given back, with whatever they have loaded."""
    if not os.path.lexists(path := folder / NAME):
        return []
    remedy = "restore it, or delete it and enrol the words again"
    listing, arrays = archives.read(path, FORMAT, remedy, key="examples")
    if listing.startswith("["):
        return from_one_file(json.loads(listing), arrays)
    by_entry = {example.entry: example for example in known}
    lines, takes = listing.splitlines(), folder / FOLDER
    return [by_entry.get(line) or listed(json.loads(line), takes) for line in lines]


def listed(values: dict[str, Any], folder: Path) -> Example:
    remedy = f"restore it, or remove the takes of {values['word']!r} with `protocat forget`"
    for part in ("recording", "embeddings"):
        hash, names = values[part]
        values[part] = Sealed(hash, names, folder, remedy)
    return Example(**values)


def from_one_file(listing: list[dict[str, Any]], arrays: Arrays) -> list[Example]:
    """Formats 1 and 2 hold every array themselves."""
    examples = []
    for number, values in enumerate(listing):
        own = {name: arrays[f"{number}/{name}"] for name in values.pop("arrays")}
        recording = {name: own.pop(name) for name in list(own) if name in STREAMS}
        examples.append(
            Example(**values, recording=Sealed.of(recording), embeddings=Sealed.of(own))
        )
    return examples


def require_own(folder: Path) -> None:
    if (folder.resolve().parent / GENERATED).exists():
        raise InputError(
            f"{folder}: the pipeline overwrites this folder. Copy it elsewhere, and use the copy."
        )


@contextmanager
def editing(folder: Path, known: Iterable[Example] = ()) -> Iterator[list[Example]]:
    """Yield the examples, and store them if the block succeeds."""
    require_own(folder)
    with FileLock(folder / LOCK):
        examples = read(folder, known)
        yield examples
        examples[:] = {example.id: example for example in examples}.values()
        hide_from_git(folder)
        parts = {part.file: part for e in examples for part in (e.recording, e.embeddings)}
        present = files_of(folder)
        for name in parts.keys() - present:
            if parts[name].source == folder / FOLDER:  # lost, which must not hinder other edits
                continue
            parts[name].write(folder / FOLDER)
            if (folder / NAME).exists():  # whoever may read the list may read the takes
                copy_permissions((folder / NAME).stat(), folder / FOLDER / name)
        listing = "\n".join(example.entry for example in examples)
        archives.write(folder / NAME, FORMAT, listing, {}, key="examples")
        for name in present - parts.keys():
            (folder / FOLDER / name).unlink()


def files_of(folder: Path) -> set[str]:
    """The takes' file names. Their folder is hidden from git, and as open as the model's."""
    if not (ignore := folder / FOLDER / ".gitignore").exists():
        write_text(ignore, "*\n")
        copy_permissions(folder.stat(), ignore.parent)
    return set(filter(TAKE_FILE.fullmatch, os.listdir(ignore.parent)))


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

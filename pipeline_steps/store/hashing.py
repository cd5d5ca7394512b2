"""Short hashes: of plain values, and of the whole content of many files."""

import hashlib
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from pipeline_steps.store.places import CACHE
from protocat.files import checksum, write_text

REMEMBERED = CACHE / "fingerprints"


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def fingerprint(root: Path, files: Iterable[Path], remember: bool = False) -> str:
    """Of the files' names under `root`, and of every byte in them.

    Reading a corpus takes long, so a remembered fingerprint stands for as long as no file's size,
    inode or time of change differs. No program can set that time back.
    """
    states = {}
    for path in sorted(map(str, files)):
        with suppress(OSError):  # preparation lists the files that cannot be read
            status = os.stat(path)
            states[path] = status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns
    note = REMEMBERED / digest([str(root), states])
    if note.exists():
        return note.read_text()
    contents = {}
    for path in states:
        with suppress(OSError):
            contents[os.path.relpath(path, root)] = checksum(Path(path))
    if remember:
        write_text(note, digest(contents))
    return digest(contents)

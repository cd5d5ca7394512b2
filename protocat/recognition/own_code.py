"""A bundle's own method or encoder. It is Python, so it runs only once the user has said so."""

import hashlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

from protocat.errors import InputError
from protocat.registry import own_file

TRUST = "PROTOCAT_TRUST"
PLACE = re.compile(r"(methods|encoders)/[\w-]+\.py")


def own_files(paths: Iterable[str]) -> list[str]:
    return sorted(set(filter(None, map(own_file, paths))))


def require_trust(folder: Path, files: list[str]) -> None:
    """The mark is of the files' content, so trust in one version is none in the next."""
    if not files:
        return
    if not all(PLACE.fullmatch(file) and (folder / file).is_file() for file in files):
        raise InputError(f"{folder}: lacks its own code, {', '.join(files)}; copy the model again")
    hashes = (hashlib.sha256((folder / file).read_bytes()).digest() for file in files)
    mark = hashlib.sha256(b"".join(hashes)).hexdigest()[:24]
    if mark not in os.environ.get(TRUST, "").split(","):
        raise InputError(
            f"{folder}: this model runs Python code of its own, which can do all that you can: "
            f"{', '.join(files)}. If you wrote it, or have read it and trust it, "
            f"run `export {TRUST}={mark}` and try again."
        )


def inside(folder: Path, path: str) -> str:
    """The path of a class, with a user's file taken from the bundle."""
    return f"{folder}/{path}" if own_file(path) else path

"""Saving a clip as .npz or .mp4, without ever replacing a file that is someone's own.

A saved file ends in a mark and the hash of all that precedes it, where its format allows a comment.
A plain tag would not do, as editors carry tags over into the user's own work.
"""

import hashlib
import os
import struct
from pathlib import Path
from zipfile import ZipFile

import numpy as np

from protocat.errors import InputError
from protocat.files import replacing
from protocat.media.clip import Clip
from protocat.media.preview import write_preview

MARK = b"protocat crop, sha256 "
HASH_LENGTH = 64


def destination(output: Path, recording: Path, force: bool) -> Path:
    """Where `output` leads, provided that a crop of `recording` may be written there."""
    if output.suffix.lower() not in (".npz", ".mp4"):
        raise InputError(f"{output}: must end in .npz or .mp4")
    # `absent/../a.mp4` names nothing now, but would once its folder had been made.
    path = Path(os.path.realpath(output.parent), output.name)
    if path.parent.is_file():
        raise InputError(f"{output}: {output.parent} is a file, not a folder")
    if path.is_dir():
        raise InputError(f"{output}: is a folder; choose another name")
    if path.exists() and recording.exists() and path.samefile(recording):
        raise InputError(f"{output}: is the recording itself; choose another name")
    if os.path.lexists(path) and not force and not is_crop(path):
        raise InputError(
            f"{output}: exists, and is not a file that `crop` wrote; "
            "choose another name, or replace it with --force"
        )
    return path


def is_crop(path: Path) -> bool:
    if path.is_symlink() or not path.is_file() or path.stat().st_size < len(MARK) + HASH_LENGTH:
        return False
    with path.open("rb") as file:
        file.seek(-len(MARK) - HASH_LENGTH, os.SEEK_END)
        ending = file.read()
    return ending.startswith(MARK) and ending.endswith(content_hash(path))


def content_hash(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()[:-HASH_LENGTH]).hexdigest().encode()


def save(clip: Clip, output: Path, recording: Path, force: bool) -> None:
    comment = MARK + bytes(HASH_LENGTH)
    with replacing(destination(output, recording, force), private=True) as scratch:
        if output.suffix.lower() == ".mp4":
            with scratch.open("wb") as file:
                write_preview(clip, file)
            with scratch.open("ab") as file:  # players skip a `free` box
                file.write(struct.pack(">I4s", 8 + len(comment), b"free") + comment)
        else:
            with scratch.open("wb") as file:
                np.savez(file, allow_pickle=False, **clip.streams)
            with ZipFile(scratch, "a") as archive:
                archive.comment = comment
        with scratch.open("r+b") as file:
            file.seek(-HASH_LENGTH, os.SEEK_END)
            file.write(content_hash(scratch))

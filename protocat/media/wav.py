"""Checking a WAV against its header, since ffmpeg takes a short file to be a short recording."""

import os
import struct
from pathlib import Path

# A recorder that writes to a pipe cannot know the length, and puts 0 or one of about 2 or 4 GB.
PLACEHOLDER_LENGTH = 0x7FFF0000


def is_cut_short(path: Path) -> bool:
    """Whether `path` is a WAV that holds less sound than its header promises."""
    with path.open("rb") as file:
        header = file.read(12)
        if (header[:4], header[8:]) != (b"RIFF", b"WAVE"):
            return False
        while len(chunk := file.read(8)) == 8:
            name, length = struct.unpack("<4sI", chunk)
            if name == b"data":
                return path.stat().st_size - file.tell() < length < PLACEHOLDER_LENGTH
            file.seek(length + length % 2, os.SEEK_CUR)
    return False

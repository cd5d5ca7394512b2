"""Whether a user's recordings make a corpus of sound, of pictures, or of both."""

import json
from collections import Counter
from pathlib import Path

from pipeline_steps.corpora.tables import BOTH
from pipeline_steps.store.hashing import REMEMBERED, digest
from protocat.errors import InputError
from protocat.files import write_text
from protocat.media.listing import SOUND_SUFFIXES

# Of the recordings, for the corpus to have the stream. Sound files among videos are there by
# choice, whereas a video without sound among others is a mishap, to be skipped and counted.
FEWEST = {"audio": 0.5, "video": 0.95}


def is_sound(path: Path) -> bool:
    return path.suffix.lower() in SOUND_SUFFIXES


def streams_in(path: Path) -> list[str]:
    """Of a file that cannot be read, none. A video's suffix may hold either stream alone."""
    if is_sound(path):
        return ["audio"]
    from protocat.media import decode

    try:
        with decode.Decoder(path) as decoder:
            return [stream for stream in BOTH if stream in decoder.streams]
    except InputError:
        return []


def census(files: list[Path], remember: bool) -> Counter[str]:
    """How many files have each stream, and how many have "any". Opening them all takes long."""
    states = [(str(path), path.stat().st_ino, path.stat().st_ctime_ns) for path in files]
    note = REMEMBERED / digest(["streams", states])
    if note.exists():
        return Counter(json.loads(note.read_bytes()))
    counts = Counter(name for found in map(streams_in, files) if found for name in [*found, "any"])
    if remember:
        write_text(note, json.dumps(counts))
    return counts


def common_streams(counts: Counter[str]) -> tuple[str, ...]:
    return tuple(stream for stream in BOTH if counts[stream] >= FEWEST[stream] * counts["any"])

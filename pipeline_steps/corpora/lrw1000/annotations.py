"""LRW-1000's annotations: a line for each time that a word is said."""

import csv
import math
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from pipeline_steps.corpora.lists import published
from pipeline_steps.corpora.tables import Row
from protocat.config import FRAME_RATE
from protocat.errors import InputError

ANNOTATIONS = "all_audio_video.txt"
IDENTIFIER = re.compile(r"\w+")


def frame_number(seconds: float | None) -> int:
    """In binary floating point, as the authors have it: 1.16 s is frame 29."""
    assert seconds is not None
    return int(seconds * FRAME_RATE) + 1


def lines(path: Path) -> list[tuple[int, list[str]]]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = [[" ".join(field.split()) for field in row] for row in csv.reader(file)]
    except UnicodeDecodeError:
        raise InputError(f"{path}: is not UTF-8 text") from None
    return [(number, row) for number, row in enumerate(rows, 1) if any(row)]


def read_rows(path: Path) -> list[Row]:
    rows = []
    for number, fields in lines(path):
        try:
            track, audio, _, word, start, end = fields
            is_timed = math.isfinite(float(start) + float(end))
            if not (IDENTIFIER.fullmatch(track + audio) and word and is_timed):
                raise ValueError
        except ValueError:
            raise InputError(
                f"{path}, line {number}: expected `track id,audio id,characters,pinyin,start,end`"
            ) from None
        clip = f"{word}_{track}_{audio}"
        rows.append(Row(clip, word, track, None, float(start), float(end), f"{audio}.wav"))
    return rows


def commonest_words(rows: Iterable[Row], count: int) -> list[str]:
    """Of two that are as common, the one that appears first comes first."""
    return [word for word, _ in Counter(row.word for row in rows).most_common(count)]


def authors_words() -> list[str]:
    return [word for group in published("lrw1000")["classes"].values() for word in group]

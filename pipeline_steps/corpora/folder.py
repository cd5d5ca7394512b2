"""A user's own recordings, one word in each: WORD/*.mp4."""

import random
import unicodedata
from collections import defaultdict
from pathlib import Path

from pipeline_steps import keys
from pipeline_steps.corpora import ClipTable, Options, Row, absent
from protocat.config import SAMPLES_PER_FRAME
from protocat.errors import InputError

SUFFIXES = {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".3gp", ".mts"}
LAYOUT = "Expected a folder for each word, with a recording for each time it is said: WORD/*.mp4."
FEWEST_WORDS, FEWEST_CLIPS = 6, 4


def recordings(raw: Path) -> list[Path]:
    return sorted(path for path in raw.glob("[!.]*/[!.]*") if path.suffix.lower() in SUFFIXES)


def fingerprint(raw: Path, settings: Options) -> str | None:
    files = recordings(raw)
    return f"folder:{keys.fingerprint(raw, files)}" if files else None


def acquire(raw: Path, settings: Options, threads: int) -> None:
    if not recordings(raw):
        raise absent(raw, LAYOUT)


def clip_table(raw: Path, settings: Options) -> ClipTable:
    by_word = defaultdict(list)
    for path in recordings(raw):
        by_word[unicodedata.normalize("NFC", path.parent.name)].append(
            path.relative_to(raw).as_posix()
        )
    if len(by_word) < FEWEST_WORDS:
        raise InputError(
            f"{raw}: has {len(by_word)} words, but training needs {FEWEST_WORDS}. {LAYOUT}"
        )
    rng = random.Random(settings["split"])
    words = rng.sample(sorted(by_word), len(by_word))
    novel = min(max(round(settings["novel_share"] * len(words)), 2), len(words) // 2 - 1)
    rows = []
    for index, word in enumerate(words):
        sources = rng.sample(by_word[word], len(by_word[word]))
        if len(sources) < FEWEST_CLIPS:
            raise InputError(
                f"{raw}: word {word!r} has {len(sources)} clips, but needs {FEWEST_CLIPS}"
            )
        is_novel, held_out = index < 2 * novel, max(len(sources) // 5, 1)
        parts = ["val"] * held_out + ["test"] * held_out + ["train"] * len(sources)
        if is_novel:
            parts = ["val" if index < novel else "test"] * len(sources)
        rows += [Row(s, word, s, part, is_novel) for s, part in zip(sources, parts, strict=False)]
    return ClipTable(rows, settings["clip_frames"], settings["clip_frames"] * SAMPLES_PER_FRAME)

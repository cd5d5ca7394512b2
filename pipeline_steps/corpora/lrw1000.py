"""LRW-1000, or CAS-VSR-W1k (Yang et al., 2019), from its extracted folders.

<frames>/<track>/1.jpg    <audio>/<audio id>.wav    <info>/all_audio_video.txt
"""

import csv
import math
import os
import random
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from pipeline_steps import keys
from pipeline_steps.corpora import ClipTable, Options, Row, absent
from pipeline_steps.corpora.lists import LISTS, SEED, Lists, divided, draw, hashes, published
from protocat.config import FRAME_RATE
from protocat.errors import InputError

FRAMES, SAMPLES = 40, 26_880
PAPER = {"words": [64, 16, 20], "clips": 600, "held_out": 150, "split": 0}
ANNOTATIONS = "all_audio_video.txt"
WRAPPERS = (".", "LRW1000_Public", "CAS-VSR-W1k")
LAYOUTS = {
    "frames": ("images", "lip_images/lip_images", "lip_images"),
    "audio": ("audio/LRW1000_Public/audio", "audio"),
    "info": ("info", "."),
}
ACCESS = (
    "LRW-1000 is licensed: apply to lipreading@vipl.ict.ac.cn. Then link its extracted folder "
    f"there, with images/ or lip_images/, audio/ and info/{ANNOTATIONS}, or set lrw1000.frames, "
    "lrw1000.audio and lrw1000.info."
)
IDENTIFIER = re.compile(r"\w+")


class Sample(NamedTuple):
    track: str
    audio: str
    word: str
    start: float
    end: float

    @property
    def id(self) -> str:
        return f"{self.word}_{self.track}_{self.audio}"


def frame_number(seconds: float) -> int:
    """In binary floating point, as the authors have it: 1.16 s is frame 29."""
    return int(seconds * FRAME_RATE) + 1


def place(raw: Path, settings: Options, kind: str) -> Path | None:
    usual = [raw / wrapper / name for wrapper in WRAPPERS for name in LAYOUTS[kind]]
    inside = ANNOTATIONS if kind == "info" else "."
    candidates = [Path(settings[kind]).absolute()] if settings[kind] else usual
    return next((path for path in candidates if (path / inside).exists()), None)


def places(raw: Path, settings: Options) -> dict[str, Path]:
    found = {}
    for kind in LAYOUTS:
        if (path := place(raw, settings, kind)) is None:
            raise absent(Path(settings[kind] or raw), f"Its {kind} folder was not found. {ACCESS}")
        found[kind] = path
    return found


def fingerprint(raw: Path, settings: Options) -> str | None:
    """Of the annotations and the names of sounds and tracks. The frames are too many to walk."""
    if not all(place(raw, settings, kind) for kind in LAYOUTS):
        return None
    found = places(raw, settings)
    names = [sorted(os.listdir(found[kind])) for kind in ("audio", "frames")]
    annotations = keys.fingerprint(found["info"], [found["info"] / ANNOTATIONS])
    return f"folder:{keys.digest([annotations, names])}"


def acquire(raw: Path, settings: Options, threads: int) -> None:
    places(raw, settings)


def lines(path: Path) -> list[tuple[int, list[str]]]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = [[" ".join(field.split()) for field in row] for row in csv.reader(file)]
    except UnicodeDecodeError:
        raise InputError(f"{path}: is not UTF-8 text") from None
    return [(number, row) for number, row in enumerate(rows, 1) if any(row)]


def read_samples(path: Path) -> list[Sample]:
    samples = []
    for number, fields in lines(path):
        try:
            track, audio, _, word, start, end = fields
            sample = Sample(track, audio, word, float(start), float(end))
            is_timed = math.isfinite(sample.start + sample.end)
            if not (IDENTIFIER.fullmatch(track + audio) and word and is_timed):
                raise ValueError
        except ValueError:
            raise InputError(
                f"{path}, line {number}: expected `track id,audio id,characters,pinyin,start,end`"
            ) from None
        samples.append(sample)
    return samples


def draw_lists(samples: list[Sample], settings: Options, notes: list[str]) -> Lists:
    by_word = defaultdict(list)
    for sample in samples:
        by_word[sample.word].append(sample)
    count, clips, held_out = sum(settings["words"]), settings["clips"], settings["held_out"]
    commonest = sorted(by_word, key=lambda word: -len(by_word[word]))[:count]
    rng = random.Random(SEED)
    words = draw(rng, commonest, count, f"{ANNOTATIONS}: words")
    if all(settings[name] == value for name, value in PAPER.items()):
        theirs = [word for group in published("lrw1000")["classes"].values() for word in group]
        if words != theirs:
            notes.append("This copy draws other classes than the authors'; theirs were used.")
            words = theirs
    lists: Lists = {name: [] for name in LISTS}
    for name, group in divided(words, settings["words"], settings["split"]).items():
        takes = {name: clips} | (
            {"aux_val": held_out, "aux_test": held_out} if name == "train" else {}
        )
        for word in group:
            if settings["by_track"]:
                drawn = by_track(by_word[word], takes, settings["split"], rng)
            else:
                pool = iter(
                    draw(
                        rng, by_word[word], sum(takes.values()), f"{ANNOTATIONS}: clips of {word!r}"
                    )
                )
                drawn = {
                    target: [next(pool) for _ in range(size)] for target, size in takes.items()
                }
            for target, chosen in drawn.items():
                lists[target] += [(sample.id, word) for sample in chosen]
    return lists


def by_track(
    samples: list[Sample], takes: dict[str, int], split: int, rng: random.Random
) -> dict[str, list[Sample]]:
    """Each track serves one part. A list gets fewer clips where its tracks have too few."""
    parts = ("train", "train", "train", "val", "test")
    drawn = {}
    for target, size in takes.items():
        pool = [
            s
            for s in samples
            if parts[int(keys.digest([split, s.track]), 16) % 5] == LISTS[target][0]
        ]
        drawn[target] = rng.sample(pool, min(size, len(pool)))
    return drawn


def read_lists(folder: Path, known: dict[str, Sample]) -> Lists:
    lists: Lists = {name: [] for name in LISTS}
    for name in LISTS:
        for number, fields in lines(path := folder / f"{name}.csv"):
            if fields != ["filename", "label"]:
                if (clip := fields[0].removesuffix(".pkl")) not in known:
                    raise InputError(f"{path}, line {number}: {clip!r} is not in {ANNOTATIONS}")
                lists[name].append((clip, known[clip].word))
    return lists


def clip_table(raw: Path, settings: Options) -> ClipTable:
    found = places(raw, settings)
    samples = read_samples(found["info"] / ANNOTATIONS)
    known = {sample.id: sample for sample in samples}
    sounds = set(os.listdir(found["audio"]))
    notes: list[str] = []
    problems = []
    if settings["lists"]:
        if settings["by_track"] or settings["split"]:
            raise InputError("lrw1000.lists fixes the split: drop `by_track` and other splits")
        lists = read_lists(Path(settings["lists"]), known)
    else:
        short = [s for s in samples if frame_number(s.end) - frame_number(s.start) <= FRAMES]
        lists = draw_lists([s for s in short if f"{s.audio}.wav" in sounds], settings, notes)
        words = {word for clips in lists.values() for _, word in clips}
        silent = [s for s in short if s.word in words and f"{s.audio}.wav" not in sounds]
        problems = [
            (f"{sample.audio}.wav", "missing, so left out of the draw") for sample in silent
        ]
    rows = [
        Row(
            clip,
            word,
            known[clip].track,
            *LISTS[name],
            None,
            known[clip].start,
            known[clip].end,
            f"{known[clip].audio}.wav",
        )
        for name in LISTS
        for clip, word in lists[name]
    ]
    is_published = hashes(lists) == published("lrw1000")["sha256"]
    return ClipTable(rows, FRAMES, SAMPLES, is_published, problems, notes)


def sources(raw: Path, settings: Options, rows: list[Row], scratch: Path) -> Path:
    """One folder with links to the frames and the sound, wherever the layout has them."""
    for kind, path in places(raw, settings).items():
        (scratch / kind).symlink_to(path.absolute())
    return scratch

"""A model's speed, in a running process and from the shell, with few takes and with many.

python -m benchmarks.starter FOLDER [--model MODEL] [--takes 5 500] [--peers]

FOLDER holds WORD/FILE recordings of about a second, more of them than there are to be takes.
Without MODEL, it times the starter model.
"""

import argparse
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import torch

from benchmarks import peers
from benchmarks.measure import Row, in_turns, show
from protocat.config import SAMPLE_RATE
from protocat.errors import InputError
from protocat.media.clip import cut
from protocat.media.decode import whole_sound
from protocat.recognition import Recogniser

WORDS = 50


def shell(*arguments: object) -> None:
    subprocess.run(["protocat", *map(str, arguments)], check=True, capture_output=True)


def taught(folder: Path, model: Path | None, files: list[Path], takes: int) -> Recogniser:
    recogniser = Recogniser(shutil.copytree(model, folder)) if model else Recogniser.new(folder)
    examples = []
    for file in files:
        with suppress(InputError):
            word = f"word {len(examples) % WORDS}"
            examples.append(recogniser.reader.read_take(word, file, None, None, False)[0])
        if len(examples) == takes:
            break
    recogniser.store(examples)
    return recogniser


def with_many_takes(few: Recogniser, many: Recogniser, query: Path) -> Iterator[Row]:
    """The baseline is the model with few."""
    size = f"{len(many.takes())} takes against {len(few.takes())}"
    names = map("new {}".format, count())
    works = {
        "predict, in a process": lambda model: model.predict(query),
        "predict, from the shell": lambda model: shell("predict", model.bundle.folder, query),
        "enrol, from the shell": lambda m: shell("enroll", m.bundle.folder, next(names), query),
        "enrol, in a process": lambda model: model.enroll(next(names), query),
    }
    for stage, work in works.items():
        turns = 3 if "shell" in stage else 15
        ours, baseline = in_turns([partial(work, model) for model in (many, few)], turns)
        yield Row(stage, size, 1e3 * ours, 1e3 * baseline, "CPU-ms")


def against_peers(model: Recogniser, takes: list[Path], queries: list[Path]) -> Iterator[Row]:
    """From samples in memory to a score for each take, as the median over the queries."""
    known, asked = ([cut(whole_sound(f), 0, SAMPLE_RATE) for f in fs] for fs in (takes, queries))
    for peer in (peers.EfficientWordNet(), peers.LocalWake()):
        scores = peer.scorer(np.stack(list(map(peer.embed, known))))
        times = [in_turns([partial(model.predict, q), partial(scores, q)], 5) for q in asked]
        ours, theirs = (1e3 * statistics.median(column) for column in zip(*times, strict=True))
        yield Row(f"a 1 s take, against {peer.name}", f"{len(takes)} takes", ours, theirs, "CPU-ms")


def starter(
    folder: Path, model: Path | None = None, takes: tuple[int, int] = (5, 500), peers: bool = False
) -> Iterator[Row]:
    torch.set_num_threads(1)  # idle threads spin, which counts as CPU time
    files = list(np.random.default_rng(0).permutation(sorted(folder.glob("*/*"))))
    with tempfile.TemporaryDirectory() as scratch:
        few, many = (taught(Path(scratch, str(n)), model, files[10:], n) for n in takes)
        if peers:
            yield from against_peers(few, files[10 : 10 + takes[0]], files[:10])
        yield from with_many_takes(few, many, files[0])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--takes", type=int, nargs=2, default=(5, 500))
    parser.add_argument("--peers", action="store_true")
    for row in starter(**vars(parser.parse_args())):
        show(row)

"""python -m benchmarks [--stages ...] [--sizes demo grid paper] [--words FOLDER] [--grid GRID]

The stages `starter` and `interfaces` need FOLDER, with over 520 recordings as WORD/FILE.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import torch

from benchmarks.data import data
from benchmarks.episodes import episodes
from benchmarks.interfaces import interfaces
from benchmarks.measure import SIZES, Row, Size, show
from benchmarks.models import methods, models
from benchmarks.releases import releases
from benchmarks.starter import starter
from pipeline_steps.memory import keep_freed_memory
from pipeline_steps.publish.formats import write_csv

BY_SIZE = {"data": data, "models": models, "methods": methods, "episodes": episodes}
STAGES = [*BY_SIZE, "starter", "interfaces", "releases"]


def rows_of(stage: str, given: argparse.Namespace) -> Iterator[Row]:
    if stage in BY_SIZE:
        for size in given.sizes:
            yield from BY_SIZE[stage](Size.named(size))
    elif stage == "releases":
        yield from releases(given.grid)
    elif given.words is None:
        print(f"{stage}: left out, as it needs recordings from --words")
    elif stage == "starter":
        yield from starter(given.words, peers=True)
    else:
        yield from interfaces(given.words)


parser = argparse.ArgumentParser(usage=__doc__)
parser.add_argument("--stages", nargs="+", choices=STAGES, default=STAGES)
parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
parser.add_argument("--words", type=Path)
parser.add_argument("--grid", type=Path, help="adds GRID's Table 1 to `releases`")
arguments = parser.parse_args()

keep_freed_memory()  # for the baselines too
torch.manual_seed(0)
Path("results").mkdir(exist_ok=True)
rows = []
for stage in arguments.stages:
    for row in rows_of(stage, arguments):
        show(row)
        cells = vars(row).copy()
        peak = cells.pop("peak_rss_mb")
        rows.append(cells | {"ratio": row.baseline / row.ours, "peak_rss_mb": peak})
        write_csv(Path("results/bench.csv"), rows)

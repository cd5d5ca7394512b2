"""python -m benchmarks [--sizes demo grid paper] [--stages data models methods]"""

import argparse
from pathlib import Path

import torch

from benchmarks.data import data
from benchmarks.measure import SIZES, Size
from benchmarks.models import methods, models
from pipeline_steps.memory import keep_freed_memory
from pipeline_steps.publish.formats import write_csv

STAGES = {"data": data, "models": models, "methods": methods}

parser = argparse.ArgumentParser(usage=__doc__)
parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
parser.add_argument("--stages", nargs="+", choices=STAGES, default=STAGES)
arguments = parser.parse_args()

keep_freed_memory()  # for the baselines too
torch.manual_seed(0)
rows = []
for size in arguments.sizes:
    for stage in arguments.stages:
        for row in STAGES[stage](Size.named(size)):
            cells = vars(row).copy()
            peak = cells.pop("peak_rss_mb")
            rows.append(cells | {"ratio": row.baseline / row.ours, "peak_rss_mb": peak})
            print(
                f"{size:6}{row.stage:52}{row.ours:10.2f}{row.baseline:12.2f} {row.unit:10}"
                f"{rows[-1]['ratio']:7.2f}x",
                flush=True,
            )
Path("results").mkdir(exist_ok=True)
write_csv(Path("results/bench.csv"), rows)

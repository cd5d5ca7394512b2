"""Where things lie in a working folder."""

import re
from pathlib import Path

RAW = Path("data/raw")
SHARDS, RUNS, CACHE = Path("data/shards"), Path("results/runs"), Path("data/cache")
WORK = CACHE / "work"  # the checkpoints of unfinished jobs
RESULTS = Path("results")
MODELS = RESULTS / "models"
RECEIPTS = RESULTS / "manifests"  # of the files with fixed names, such as the tables
KEPT = Path("data/kept.json")
# DVC owns these and nothing else. They hold links to the current experiment's shards and runs.
DVC_OUTPUTS = {SHARDS: Path("data/dvc/shards"), RUNS: Path("data/dvc/runs")}

KEYED_NAME = re.compile(r".+-[0-9a-f]{12}(\.partial)?")


def keyed_folders(*homes: Path) -> list[Path]:
    """The folders HOME/CORPUS/LABEL-KEY. A folder with another kind of name is a user's own."""
    paths = (path for home in homes for path in sorted(home.glob("*/*")))
    return [path for path in paths if KEYED_NAME.fullmatch(path.name) and path.is_dir()]


def label_of(name: str) -> str:
    """A result's name without its key, such as `results/runs/grid/train-feat`."""
    return name.rpartition("-")[0]

"""Whole runs beside those of 0.2.0, which is taken from git's history.

python -m benchmarks.releases [--grid GRID]

Each side has one core, and both run at once. GRID takes the old release about 40 minutes.
"""

import argparse
import os
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.measure import Row, in_turns, show
from pipeline_steps import PROJECT

RELEASE = "b32552a"
TABLE = "snakemake", "--cores", "1", "results/table1.csv"


def checked_out(commit: str, folder: Path, grid: Path | None) -> Path:
    archive = folder.with_suffix(".tar")
    subprocess.run(["git", "archive", "--output", archive, commit], cwd=PROJECT, check=True)
    with tarfile.open(archive) as files:
        files.extractall(folder, filter="data")
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    if grid:
        (folder / "data/raw").mkdir(exist_ok=True)
        (folder / "data/raw/grid").symlink_to(grid.resolve())
    return folder


def cpu_seconds(command: tuple[str, ...], folder: Path) -> float:
    """Of the command and all that it starts, with the code that is in `folder`."""
    env = os.environ | {"PYTHONPATH": str(folder), "DVC_NO_ANALYTICS": "1", "PROTOCAT_CORES": "1"}
    silent = subprocess.DEVNULL
    process = subprocess.Popen(command, cwd=folder, env=env, stdout=silent, stderr=silent)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, command)
    return usage.ru_utime + usage.ru_stime


def releases(grid: Path | None = None) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(2) as pool:
        sides = [checked_out(commit, Path(scratch, commit), grid) for commit in ("HEAD", RELEASE)]
        ours, theirs = pool.map(partial(cpu_seconds, TABLE), sides)
        yield Row("Table 1, against 0.2.0", "demo", ours, theirs, "CPU-s")
        repros = [partial(cpu_seconds, ("dvc", "repro"), side) for side in sides]
        in_turns(repros, 1)
        ours, theirs = in_turns(repros, 5)
        yield Row("dvc repro with nothing to do, against 0.2.0", "demo", ours, theirs, "CPU-s")
        if grid:
            command = *TABLE, "--config", "preset=grid"
            ours, theirs = pool.map(partial(cpu_seconds, command), sides)
            yield Row("Table 1, against 0.2.0", "grid", ours, theirs, "CPU-s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--grid", type=Path)
    for row in releases(parser.parse_args().grid):
        show(row)

"""Preparing GRID's speaker 1 once, and then linked in as ten speakers.

python -m benchmarks.scale [FOLDER with s1/ and alignments/s1/]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from pipeline_steps.cli.project import init


def measured(folder: Path, *arguments: str) -> str:
    started = time.perf_counter()
    command = ["snakemake", "--cores", "2", *arguments]
    process = subprocess.Popen(
        command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, command)
    wall, cpu = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    return f"{wall:.1f} s, {cpu:.1f} CPU s, largest process {usage.ru_maxrss / 1024:.0f} MB"


if __name__ == "__main__":
    source = Path(sys.argv[1] if sys.argv[1:] else "data/raw/grid").absolute()
    for speakers in (1, 10):
        with tempfile.TemporaryDirectory() as name:
            init(folder := Path(name))
            (raw := folder / "data/raw/grid/alignments").mkdir(parents=True)
            for speaker in range(1, speakers + 1):
                (raw / f"s{speaker}").symlink_to(source / "alignments/s1")
                (raw.parent / f"s{speaker}").symlink_to(source / "s1")
            config = "--config", "preset=grid", f"grid={{speakers: {list(range(1, speakers + 1))}}}"
            print(f"{speakers} x 1,000 sentences: {measured(folder, 'shards', *config)}")
            print(f"  dry run of everything: {measured(folder, '--dry-run', *config)}", flush=True)

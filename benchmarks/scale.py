"""Preparing as many clips as GRID gives, and ten times as many: python -m benchmarks.scale

The corpus has LRW's layout, and its clips are links to one for each word.
"""

import os
import subprocess
import tempfile
import time
from pathlib import Path

from pipeline_steps.cli.project import init
from pipeline_steps.corpora.demo import synthetic

WORDS = 100


def measured(folder: Path, *arguments: str) -> str:
    started = time.perf_counter()
    command = ["snakemake", "--cores", "2", *arguments]
    silent = subprocess.DEVNULL
    process = subprocess.Popen(command, cwd=folder, stdout=silent, stderr=silent)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, command)
    wall, cpu = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    return f"{wall:.1f} s, {cpu:.1f} CPU s, largest process {usage.ru_maxrss / 1024:.0f} MB"


if __name__ == "__main__":
    for clips in (50, 500):
        with tempfile.TemporaryDirectory() as name:
            init(folder := Path(name))
            for word in synthetic.vocabulary(WORDS):
                synthetic.write_clip(original := folder / "originals" / word / "train/clip.mp4")
                for part, count in {"train": clips, "val": 1, "test": 1}.items():
                    (place := folder / "data/raw/lrw" / word / part).mkdir(parents=True)
                    for number in range(count):
                        (place / f"{word}_{number + 1:05}.mp4").hardlink_to(original)
            config = "--config", "preset=lrw", f"lrw={{clips: [{clips - 3}, 1, 1], held_out: 1}}"
            print(f"{WORDS * clips} clips: {measured(folder, 'shards', *config)}")
            print(f"  dry run of everything: {measured(folder, '--dry-run', *config)}", flush=True)

"""Timing, and the sizes at which things are timed."""

import os
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch

from pipeline_steps.params import load
from pipeline_steps.settings import Settings
from protocat.methods.base import Sizes
from protocat.model import Architecture

# Presets by size, with their base words, frames, samples, and clips in the test part.
SIZES = {
    "demo": ("demo", 24, 29, 19_456, 360),
    "grid": ("grid", 33, 13, 8320, 1800),
    "paper": ("lrw", 64, 29, 19_456, 21_600),
}


@dataclass(frozen=True)
class Size:
    name: str
    settings: Settings
    sizes: Sizes
    samples: int
    test_clips: int

    @classmethod
    def named(cls, name: str) -> "Size":
        preset, base, frames, samples, clips = SIZES[name]
        settings = load({"preset": preset}, Path("no params"))
        encoders = {"audio": settings.audio, "video": settings.video}
        sizes = Architecture(base, frames, encoders, "", both_depths=True).sizes
        return cls(name, settings, sizes, samples, clips)


def wall_clock() -> float:
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


def cpu_clock() -> float:
    return time.process_time() + sum(os.times()[2:4])


def seconds(work: Callable[[], object], clock: Callable[[], float] = wall_clock) -> float:
    """The median over a second's worth of calls, less the first. One of over 3 s stands alone."""
    if torch.cuda.is_available():
        work()  # cuDNN spends seconds choosing its kernels
    times: list[float] = []
    while not times or (times[0] < 3 and (len(times) < 3 or sum(times[1:]) < 1)):
        started = clock()
        work()
        times.append(clock() - started)
    return statistics.median(times[1:] or times)


def in_turns(works: Sequence[Callable[[], object]], turns: int) -> list[float]:
    """The median CPU time of each. They take turns, so that a change of load falls on all alike."""
    times: list[list[float]] = [[] for _ in works]
    for _ in range(turns):
        for own, work in zip(times, works, strict=True):
            started = cpu_clock()
            work()
            own.append(cpu_clock() - started)
    return list(map(statistics.median, times))


@contextmanager
def pinned(cores: int) -> Iterator[None]:
    """Keep this process and its children to so many cores."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:cores])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def peak_mb(reset: bool = False) -> float | None:
    """This process's highest resident memory since the last reset. Linux only."""
    if not (status := Path("/proc/self/status")).exists():
        return None
    if reset:
        status.with_name("clear_refs").write_text("5")
    return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1024


@dataclass(frozen=True)
class Row:
    stage: str
    size: str
    ours: float
    baseline: float
    unit: str
    peak_rss_mb: float | None = None


def show(row: Row) -> None:
    figures = f"{row.ours:10.2f}{row.baseline:12.2f} {row.unit:10}{row.baseline / row.ours:7.2f}x"
    print(f"{row.stage:52}{row.size:22}{figures}", flush=True)


def timed(
    work: Callable[[], object], clock: Callable[[], float] = wall_clock
) -> tuple[float, float | None]:
    """Seconds, and the peak memory meanwhile."""
    peak_mb(reset=True)
    return seconds(work, clock), peak_mb()

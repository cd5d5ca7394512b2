"""What operations cost on this machine: timed while there is time, and scaled from those after."""

import resource
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, zip_longest
from typing import NamedTuple
from unittest.mock import patch

import torch

from pipeline_steps.doctor.probes import Probe, Probes
from pipeline_steps.graph.extent import GUESS
from pipeline_steps.graph.work import Operation, Work, nominal_seconds

ENOUGH_SECONDS = {"learn": 0.3, "encode": 0.15, "crop": 0.3, "generate": 0.2}
USUALLY_ENOUGH = 0.04
TOO_SLOW_TO_REPEAT = 3
ON_ONE_CORE = ("start", "generate", "crop", "read")


class Cost(NamedTuple):
    fixed: float  # seconds for a call
    each: float  # and for each clip or query in it


def cpu_seconds() -> float:
    """Unlike the wall's clock, this is blind to other work on the machine."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def gpu_seconds() -> float:
    torch.cuda.synchronize()
    return time.perf_counter()


def measure(probe: Probe, clock: Callable[[], float], enough: float) -> Cost:
    """A line through a short run and a longer one."""

    def timed(count: int) -> float:
        start = clock()
        probe.run(count)
        return clock() - start

    first = timed(1)  # which also warms up
    if probe.most == 1 or first > TOO_SLOW_TO_REPEAT:
        return Cost(0, first / probe.size)
    short = long = min(first, timed(1))
    count = 1
    while count < probe.most and long - short < enough:
        guess = count * enough / max(long - short, long / 4, 1e-6)
        count = min(max(int(1.2 * guess), 2 * count), probe.most)
        long = timed(count)
    each = max(long - short, 0) / (count - 1)
    return Cost(max(short - each, 0), each / probe.size)


@contextmanager
def placed(on_gpu: bool) -> Iterator[Callable[[], float]]:
    """Give the clock. One thread stands for several, which on a busy machine wait by spinning."""
    torch.set_num_threads(1)
    if on_gpu:
        yield gpu_seconds
        return
    # A job hides the GPU before torch is loaded, which one process cannot do and then undo.
    with patch.object(torch.cuda, "is_available", lambda: False):
        yield cpu_seconds


Placed = tuple[Operation, bool]  # and whether it is on a GPU


class Costs:
    def __init__(self, probes: Probes, work: Iterable[tuple[Work, bool]]) -> None:
        self.probes, self.timed = probes, dict[Placed, Cost]()
        self.failures: list[str] = []
        self.work: dict[Placed, list[Work]] = defaultdict(list)
        for some, on_gpu in work:
            if some.calls and some.size:
                self.work[key_of(some, on_gpu)].append(some)

    def nominal(self, work: Work) -> float:
        return nominal_seconds(work, self.probes.extents.get(work.operation.corpus, GUESS))

    def in_order(self) -> list[Placed]:
        """The heaviest of each kind first, so that every kind has a measure to scale by."""
        kinds = defaultdict(list)
        for key in sorted(self.work, key=lambda key: -sum(map(self.nominal, self.work[key]))):
            kinds[key[0].kind, key[1]].append(key)
        return [key for key in chain(*zip_longest(*kinds.values())) if key]

    def time_until(self, deadline: float) -> None:
        for operation, on_gpu in self.in_order():
            if time.monotonic() > deadline:
                return
            enough = ENOUGH_SECONDS.get(operation.kind, USUALLY_ENOUGH)
            with placed(on_gpu) as clock:
                try:
                    if probe := getattr(self.probes, operation.kind)(operation):
                        self.timed[operation, on_gpu] = measure(probe, clock, enough)
                except Exception as error:  # as from a hub model that is yet to be fetched
                    cause = str(error).partition("\n")[0] or type(error).__name__
                    self.failures.append(f"A step ({operation.kind}) was not timed: {cause}")

    def is_timed(self, work: Work, on_gpu: bool) -> bool:
        return key_of(work, on_gpu) in self.timed

    def seconds(self, work: Work, on_gpu: bool) -> float:
        operation, on_gpu = key = key_of(work, on_gpu)
        if cost := self.timed.get(key):
            return work.calls * (cost.fixed + work.size * cost.each)
        alike = [k for k in self.timed if (k[0].kind, k[1]) == (operation.kind, on_gpu)]
        others = [some for key in alike for some in self.work[key]]
        if not others:
            return self.nominal(work)
        pace = sum(self.seconds(some, on_gpu) for some in others) / sum(map(self.nominal, others))
        return pace * self.nominal(work)


def key_of(work: Work, on_gpu: bool) -> Placed:
    return work.operation, on_gpu and work.operation.kind not in ON_ONE_CORE

"""How far along a run is as a whole, by the work of its jobs, and how long the rest may take."""

import logging
import threading
import time
from collections.abc import Callable, Mapping

from pipeline_steps.graph.extent import GUESS, known_extent
from pipeline_steps.graph.jobs import Job
from pipeline_steps.graph.plan import Plan
from pipeline_steps.graph.work import Counter, corpus_of, nominal_seconds, or_else, start_of

EVERY_SECONDS = 60
KNOWN_SHARE = 0.1  # of the work, in kinds of job that have been timed, before a time is given
NEARLY = 0.95  # as far as a job counts while it is still running


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def weights(plan: Plan, jobs: Mapping[int, Job]) -> dict[int, float]:
    extents = {corpus: known_extent(plan, corpus) or GUESS for corpus in plan.settings.corpora}

    def weight(job: Job) -> float:
        corpus = corpus_of(job) or ""
        extent = extents.get(corpus, GUESS)
        work = [start_of(job), *Counter(corpus, extent).work(job)]
        return sum(nominal_seconds(some, extent) for some in work)

    return {number: weight(job) for number, job in jobs.items()}


class Tally:
    """Each rule's finished jobs show how many seconds a unit of its weight takes."""

    def __init__(self, weights: Mapping[int, float], rules: Mapping[int, str]) -> None:
        self.weights, self.rules = weights, rules
        self.started: dict[int, float] = {}
        self.took: dict[int, float] = {}

    def pace(self, jobs: list[int]) -> float:
        return sum(self.took[n] for n in jobs) / sum(self.weights[n] for n in jobs) if jobs else 1

    def line(self, now: float) -> str:
        timed = {self.rules[n] for n in self.took}
        paces = {r: self.pace([n for n in self.took if self.rules[n] == r]) for r in timed}
        usual, spent, left = self.pace(list(self.took)), sum(self.took.values()), []
        for n in self.weights.keys() - self.took.keys():
            expected = self.weights[n] * paces.get(self.rules[n], usual)
            running = now - self.started.get(n, now)
            spent += running
            left.append(max(expected - running, running * (1 - NEARLY)))
        share = spent / (spent + sum(left))
        line = f"Whole run: {int(100 * share)}% of the work, {len(self.took)} of "
        line += f"{len(self.weights)} jobs"
        known = sum(weight for n, weight in self.weights.items() if self.rules[n] in timed)
        if known < KNOWN_SHARE * sum(self.weights.values()):
            return f"{line}; too early to tell the time left"
        side_by_side = spent / (now - min(self.started.values()))
        return f"{line}, about {duration(max([sum(left) / side_by_side, *left]))} left"


class Progress(logging.Handler):
    """Follows Snakemake's log, and says a line now and then."""

    def __init__(self, plan: Plan, jobs: Mapping[int, Job], say: Callable[[str], None]) -> None:
        """`jobs` is by Snakemake's numbers."""
        super().__init__()
        weighed = or_else(lambda: weights(plan, jobs), dict.fromkeys(jobs, 1.0))
        self.tally = Tally(weighed, {n: job.rule for n, job in jobs.items()})
        threading.Thread(target=self.report, args=[say], daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        facts, tally, now = vars(record), self.tally, time.monotonic()
        if facts.get("event") == "job_started":
            for number in tally.weights.keys() & set(facts["jobs"]):
                tally.started.setdefault(number, now)
        elif facts.get("event") == "job_finished" and facts["job_id"] in tally.started:
            tally.took[facts["job_id"]] = now - tally.started[facts["job_id"]]

    def report(self, say: Callable[[str], None]) -> None:
        while True:
            time.sleep(EVERY_SECONDS)
            assert self.lock
            with self.lock:  # which `emit` holds too
                line = self.tally.line(time.monotonic()) if self.tally.started else None
            if line:
                say(line)

"""The time and the disk that the due jobs will take, by stage and in all."""

import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from pipeline_steps.corpora.adapter import Extent
from pipeline_steps.doctor.disk import bytes_of
from pipeline_steps.doctor.probes import Probes
from pipeline_steps.doctor.timing import Costs
from pipeline_steps.graph import devices
from pipeline_steps.graph.extent import GUESS, extent_of_table, known_extent
from pipeline_steps.graph.jobs import Job
from pipeline_steps.graph.plan import Plan
from pipeline_steps.graph.progress import duration
from pipeline_steps.graph.work import Counter, Traits, Work, corpus_of, or_else, start_of
from pipeline_steps.specs import SPECS
from pipeline_steps.specs.prepare import Acquire, WriteShards
from pipeline_steps.specs.publish import Publish


@dataclass(frozen=True)
class Machine:
    cores: int
    gpus: int
    is_cluster: bool = False  # on which every job is taken to start as soon as it can


@dataclass
class Need:
    """Of one job."""

    size: float  # bytes
    cores: int
    gpus: int  # over all its nodes
    seconds: float = 0.0
    untimed: float = 0.0  # of those, how many are scaled from other operations


def extent_of(plan: Plan, corpus: str) -> Extent:
    adapter = plan.settings.adapter(corpus)
    known = or_else(lambda: known_extent(plan, corpus), None)
    return known or or_else(lambda: extent_of_table(adapter.clip_table()), GUESS)


class Estimate:
    def __init__(self, plan: Plan, jobs: list[Job], machine: Machine) -> None:
        """`jobs` come after their inputs."""
        self.plan, self.machine, self.is_timed = plan, machine, False
        self.extents = {corpus: extent_of(plan, corpus) for corpus in plan.settings.corpora}
        self.failures: list[str] = []
        self.needs = {job: self.need(job) for job in jobs}

    def need(self, job: Job) -> Need:
        settings, extent = self.plan.settings, self.extents.get(corpus_of(job) or "", GUESS)
        cores, gpus = 1, 0
        if devices.takes_devices(job):
            gpus = devices.gpus_of(job, settings, self.machine.gpus)
            cores, gpus = settings.threads, gpus * devices.nodes_of(job, settings)
        if isinstance(job.spec, Acquire | WriteShards):
            cores = devices.cropping_workers(job)
        return Need(
            or_else(lambda: bytes_of(job, extent), 0.0), min(cores, self.machine.cores), gpus
        )

    def is_forked(self, job: Job) -> bool:
        machine = self.machine
        return not machine.is_cluster and devices.is_forked(job, self.plan.settings, machine.gpus)

    def time_until(self, deadline: float) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            probes = Probes(self.plan, self.extents, Path(scratch))
            traits = cache(lambda head: or_else(lambda: probes.traits(head), Traits()))
            work = {job: [start_of(job, self.is_forked(job))] for job in self.needs}
            for job in work:
                corpus = corpus_of(job)
                if corpus and not (isinstance(job.spec, Acquire) and not self.needs[job].size):
                    work[job] += Counter(corpus, self.extents[corpus], traits).work(job)
            placed = ((some, self.needs[job].gpus > 0) for job in work for some in work[job])
            costs = Costs(probes, placed)
            costs.time_until(deadline)
        for job, need in self.needs.items():
            for some in work[job]:
                seconds = costs.seconds(some, need.gpus > 0) / side_by_side(some, need)
                need.seconds += seconds
                need.untimed += 0 if costs.is_timed(some, need.gpus > 0) else seconds
        self.is_timed, self.failures = True, costs.failures

    @property
    def size(self) -> float:
        return sum(need.size for need in self.needs.values())

    def longest_chain(self) -> float:
        ends: dict[Job, float] = {}
        for job, need in self.needs.items():
            ends[job] = need.seconds + max((ends.get(j, 0) for j in job.inputs.values()), default=0)
        return max(ends.values())

    def elapsed(self, needs: list[Need]) -> float:
        """As long as the scarcer of cores and GPUs takes to get through them."""
        on_cores = sum(need.seconds * need.cores for need in needs) / self.machine.cores
        on_gpus = sum(need.seconds * need.gpus for need in needs) / max(self.machine.gpus, 1)
        return max(on_cores, on_gpus)

    def table(self) -> list[str]:
        stages: dict[str, list[Need]] = {}
        for job in sorted(self.needs, key=lambda job: list(SPECS).index(job.rule)):
            stage = "publish" if isinstance(job.spec, Publish) else job.rule
            stages.setdefault(stage, []).append(self.needs[job])
        lines = [f"{'stage':<16}{'jobs':>5}{'job time':>11}{'GB':>9}"]
        for stage, needs in (stages | {"total": list(self.needs.values())}).items():
            time = duration(sum(need.seconds for need in needs)) if self.is_timed else "?"
            size = sum(need.size for need in needs) / 1e9
            lines.append(f"{stage:<16}{len(needs):>5}{time:>11}{size:>9.2f}")
        return lines

    def summary(self) -> str:
        machine, needs = self.machine, list(self.needs.values())
        if machine.is_cluster:
            text = f"At least {duration(self.longest_chain())}, if no job waits in the queue"
        else:
            elapsed = max(self.elapsed(needs), self.longest_chain())
            text = f"About {duration(elapsed)} with --cores {machine.cores}"
            text += f" and {machine.gpus} GPU(s)" if any(need.gpus for need in needs) else ""
        if any(isinstance(j.spec, Acquire) and self.downloads(j) for j in self.needs):
            text += ", after the download"
        untimed = sum(need.untimed for need in needs) / sum(need.seconds for need in needs)
        scaled = f" {untimed:.0%} of it is scaled from sizes, not timed." if untimed > 0.05 else ""
        return "\n".join([*dict.fromkeys(self.failures), f"{text}.{scaled}"])

    def downloads(self, job: Job) -> bool:
        return bool(self.needs[job].size and self.extents[corpus_of(job) or ""].download)


def side_by_side(work: Work, need: Need) -> int:
    """Among how many processes or threads a job shares this work."""
    match work.operation.kind:
        case "generate" | "crop":
            return need.cores
        case "read" if need.gpus:
            return need.cores
        case "start" | "read":
            return 1
        case "learn" | "train" if need.gpus:
            return need.gpus
    return 1 if need.gpus else need.cores

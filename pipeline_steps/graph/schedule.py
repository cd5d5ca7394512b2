"""Which jobs are due, for some targets. Content decides that, and never a timestamp."""

from collections.abc import Callable
from functools import cache

from pipeline_steps.graph.jobs import Job, reads_raw_data
from pipeline_steps.graph.plan import Plan
from pipeline_steps.store.manifest import BrokenError
from pipeline_steps.store.published import outsiders


class Schedule:
    def __init__(
        self, plan: Plan, targets: list[Job], is_forced: Callable[[Job], bool] = lambda job: False
    ) -> None:
        self.plan, self.is_forced = plan, is_forced
        self.follows_force = cache(self.is_forced_or_after)
        self.builds: dict[str, str | None] = {}
        self.due: dict[Job, None] = {}  # each after its inputs
        for job in targets:
            self.visit(job)

    def is_forced_or_after(self, job: Job) -> bool:
        return self.is_forced(job) or any(map(self.follows_force, job.inputs.values()))

    def is_settled(self, job: Job) -> bool:
        if self.follows_force(job) or reads_raw_data(job) or not job.finished:
            return False
        assert job.manifest
        if stale := job.manifest.staleness(self.builds):
            if job.spec.trains:  # its input may yet come back, so replacing it is the user's choice
                raise BrokenError(stale)
            return False
        return not (job.publishes and outsiders(self.plan.experiment))

    def visit(self, job: Job) -> None:
        if job not in self.due and not self.is_settled(job):
            for source in job.inputs.values():
                self.visit(source)
            self.due[job] = None

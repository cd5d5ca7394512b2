"""Running a planned job in this process, which spares each test the import of torch."""

import json
from contextlib import chdir
from importlib import import_module

from pipeline_steps.graph.schedule import Schedule
from pipeline_steps.step import Step


def make(project, *outputs, **overrides):
    """Run what is due for these groups of published files. Returns the rules that ran."""
    plan = project.plan(**overrides)
    with chdir(project.root):
        jobs = [job for name in outputs for job in plan.target(name) or [plan.output(name)]]
        due = Schedule(plan, jobs).due
        for job in due:
            job.write(plan.experiment)
            step = Step(json.loads(job.file.read_bytes()), 1)
            step.begin()
            getattr(import_module(f"pipeline_steps.{job.spec.step}"), job.rule)(step)
            step.finish()
    return [job.rule for job in due]

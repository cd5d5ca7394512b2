"""Running a project's jobs without Snakemake, which saves importing torch for each."""

import contextlib
import json
import os
import sys
from importlib import import_module

from pipeline_steps.graph.plan import Plan
from pipeline_steps.graph.schedule import Schedule
from pipeline_steps.params import load
from pipeline_steps.step import Step
from tests.projects import ROOT

FORKING = ("acquire", "write_shards")  # their workers can hang if forked from torch's threads


def make(project, *targets):
    """Run what is due for these targets, and return those jobs."""
    with contextlib.chdir(project.root):
        plan = Plan(load({}), record=True)
        due = list(Schedule(plan, [job for name in targets for job in plan.target(name)]).due)
        for job in due:
            job.write(plan.experiment)
            if job.rule in FORKING:
                command = sys.executable, "-m", f"pipeline_steps.{job.spec.step}", job.file, 1
                project.run(*command, env=os.environ | {"PYTHONPATH": str(ROOT)})
                continue
            step = Step(json.loads(job.file.read_bytes()), threads=1)
            step.begin()
            getattr(import_module(f"pipeline_steps.{job.spec.step}"), job.rule)(step)
            step.finish()
    return due


def remade(before, after):
    """The labels of the runs that the second plan has and the first has not."""
    jobs = [job for name, job in after.jobs.items() if name not in before.jobs and job.is_stored]
    return {job.folder.name.rpartition("-")[0] for job in jobs}

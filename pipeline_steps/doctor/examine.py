"""The doctor's visit: plan as a run would, check everything, and then time what can be timed."""

import textwrap
from collections.abc import Iterator
from pathlib import Path

from pipeline_steps.doctor import checks
from pipeline_steps.doctor.checks import Finding
from pipeline_steps.doctor.estimate import Estimate, Machine
from pipeline_steps.gpus import visible_gpus
from pipeline_steps.graph.plan import Plan
from pipeline_steps.graph.schedule import Schedule
from pipeline_steps.graph.startup import refuse_unsafe_folders
from pipeline_steps.settings import Settings
from pipeline_steps.specs.prepare import Acquire
from protocat.errors import InputError


def due_estimate(settings: Settings, targets: list[str], machine: Machine) -> Estimate:
    refuse_unsafe_folders()
    plan = Plan(settings)
    plan.check_raw_data()
    jobs = []
    for name in targets:
        making = [job for job in plan.jobs.values() if name in job.outputs]
        if not (found := plan.target(name) or making):
            raise InputError(f"{name}: not a target; try all, shards, model or results/table1.csv")
        jobs += found
    return Estimate(plan, list(Schedule(plan, jobs).due), machine)


def findings(
    settings: Settings, estimate: Estimate | None, profile: Path | None
) -> Iterator[Finding]:
    """With no estimate, as the settings could not be planned, everything counts as due."""
    corpora, gpus = settings.corpora, settings.gpus or 0
    if estimate:
        corpora = [job.spec.corpus for job in estimate.needs if isinstance(job.spec, Acquire)]
        gpus = min(max((need.gpus for need in estimate.needs.values()), default=0), gpus or 1)
    yield from (checks.check_data(settings.adapter(corpus)) for corpus in corpora)
    if estimate:
        yield from checks.check_landmarks(list(estimate.needs))
        yield checks.check_disk(estimate.size)
    yield checks.check_gpus(gpus, on_cluster=profile is not None)
    yield checks.check_slurm(settings, profile)


def show(finding: Finding) -> None:
    start = f"{'ok' if finding.is_fine else 'PROBLEM':<9}{finding.subject:<10} "
    print(start + textwrap.indent(finding.text, " " * len(start)).lstrip(), flush=True)


def examine(
    settings: Settings, targets: list[str], cores: int, profile: Path | None, deadline: float
) -> int:
    """Print the findings and the estimate, and give the number of problems."""
    machine = Machine(cores, len(visible_gpus()))
    if profile:
        machine = Machine(max(cores, settings.threads), 0, is_cluster=True)
    estimate, found = None, []
    try:
        estimate = due_estimate(settings, targets, machine)
    except InputError as error:
        found.append(Finding("plan", False, str(error)))
    found += findings(settings, estimate, profile)
    for finding in found:
        show(finding)
    problems = [finding.subject for finding in found if not finding.is_fine]
    if estimate and not estimate.needs:
        print("\nNothing is due.")
    elif estimate:
        wants_gpu = any(need.gpus for need in estimate.needs.values())
        if wants_gpu and ("GPU" in problems or not visible_gpus()):
            summary = "For the times, run this again where there is a working GPU."
        else:
            estimate.time_until(deadline)
            summary = estimate.summary()
        print("", *estimate.table(), "", summary, sep="\n")
    return len(problems)

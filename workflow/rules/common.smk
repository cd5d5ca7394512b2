"""The plan, and how the rules read it. pipeline_steps/graph/ says which jobs there are."""

import os
import shlex
import sys
from contextlib import contextmanager
from functools import cache
from pathlib import Path

if sys.platform == "win32":
    sys.exit("Error: the pipeline runs on Linux and macOS. On Windows, run it inside WSL.")

from snakemake.logging import logger
from snakemake.settings.enums import RerunTrigger

from pipeline_steps import forkserver
from pipeline_steps.gpus import visible_gpus
from pipeline_steps.graph import causes, devices, remote, startup
from pipeline_steps.graph.keys import SOURCE
from pipeline_steps.graph.progress import Progress
from pipeline_steps.graph.schedule import Schedule
from pipeline_steps.retries import Retries
from pipeline_steps.specs import SPECS
from pipeline_steps.store.tidying import mark_running
from protocat.errors import InputError


@contextmanager
def plain_errors():
    try:
        yield
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)


with plain_errors():
    if workflow.is_main_process:
        PARAMS_AT_START = remote.read_params()
        plan = startup.start(config, record=not workflow.output_settings.dryrun)
    else:  # one job on a cluster's node
        plan = remote.plan(config)
settings = plan.settings
JOBS = {job.key: job for job in plan.jobs.values()}
JOBS_BY_FILE = {str(job.file): job for job in plan.jobs.values()}

LOCAL_GPUS = len(visible_gpus())
if LOCAL_GPUS and "gpu" not in workflow.global_resources:
    workflow.register_resource("gpu", LOCAL_GPUS)

os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(SOURCE), os.getenv("PYTHONPATH")]))
PYTHON = shlex.quote(sys.executable).replace("{", "{{").replace("}", "}}")


wildcard_constraints:
    corpus=r"\w+",
    key="[0-9a-f]{12}",


@cache
def schedule():
    """What is due for the command line's targets, which are known once the graph is being built."""
    dag = workflow.dag

    def is_among(job, rules, files):
        return job.rule in {rule.name for rule in rules} or not files.isdisjoint(job.outputs)

    with plain_errors():
        targets = [job for rule in dag.targetrules for job in plan.target(rule.name)]
        targets += [job for job in JOBS.values() if is_among(job, dag.targetrules, dag.targetfiles)]
        found = Schedule(plan, targets, lambda job: is_among(job, dag.forcerules, dag.forcefiles))
        for line in causes.explanation(found):
            print(line, file=sys.stderr)
    # A name holds its job's settings, inputs and code, and an output is whole or absent. So
    # Snakemake's own notes on those could only repeat finished work. What it cannot see is that a
    # file with a fixed name is another experiment's.
    workflow.dag_settings.rerun_triggers = {RerunTrigger.MTIME}
    dag.ignore_incomplete = True
    dag.forcefiles.update(path for job in found.due for path in job.outputs if os.path.exists(path))
    return found


onstart:
    mark_running()
    # Our jobs, by Snakemake's. A rule that a user has added has none.
    files = {job: str(job.params.get("job")) for job in workflow.dag.needrun_jobs()}
    jobs = {job: JOBS_BY_FILE[file] for job, file in files.items() if file in JOBS_BY_FILE}
    if workflow.local_exec:
        with plain_errors():
            on_devices = [ours for job, ours in jobs.items() if "gpu" in job.rule.resources]
            devices.require_here(on_devices, settings, LOCAL_GPUS)
        if sum(devices.is_forked(job, settings, LOCAL_GPUS) for job in on_devices) > 1:
            forkserver.start()
    else:
        remote.hand_over(PARAMS_AT_START)
    for job in schedule().due:
        job.write(plan.experiment)
    logger.addHandler(Retries({job: ours.file for job, ours in jobs.items()}))
    logger.addHandler(Progress(plan, {job.jobid: ours for job, ours in jobs.items()}, logger.info))


def target(name):
    def files(wildcards):
        schedule()
        return [path for job in plan.target(name) for path in job.outputs]

    return files


def job_of(wildcards, published=None):
    """A job is known by its key or, if its files have fixed names, by what it publishes."""
    with plain_errors():
        if published is not None:
            return plan.output(published.format(**wildcards))
        if wildcards.key not in JOBS and not workflow.is_main_process:
            raise InputError("the code or the data changed while this job was queued: run again")
    return JOBS[wildcards.key]


def needs(role, published=None):
    """The input files in this role.

    A finished job keeps those that exist, whatever their age. The others are absent by design, such
    as raw data on a clone or caches behind pulled runs, and making them would make it again.
    """

    def files(wildcards):
        job = job_of(wildcards, published)
        sources = [source for name, source in job.inputs.items() if name.partition("/")[0] == role]
        paths = list(dict.fromkeys(path for source in sources for path in source.outputs))
        if not workflow.is_main_process or job in schedule().due:
            return paths
        return [ancient(path) for path in paths if os.path.exists(path)]

    return files


def keys_of(rule):
    """A pattern that tells this rule's jobs from others that are named alike."""
    return "|".join(key for key, job in JOBS.items() if job.rule == rule) or "(?!)"


def job_file(wildcards, published=None):
    return job_of(wildcards, published).file


def gpus(wildcards):
    # On a cluster only `gpus` asks for one, whatever the login node or this node happens to have.
    is_here = workflow.is_main_process and workflow.local_exec
    return devices.gpus_of(job_of(wildcards), settings, LOCAL_GPUS if is_here else 0)


def nodes(wildcards):
    return devices.nodes_of(job_of(wildcards), settings)


def on_several_nodes(value):
    return lambda wildcards: value(wildcards) if nodes(wildcards) > 1 else None


# SLURM counts `gpu` over a whole job but `gres` on each node. With `mpi`, the job calls srun itself.
SPREAD = {
    "gpu": lambda wildcards: gpus(wildcards) if nodes(wildcards) == 1 else 0,
    "gres": on_several_nodes(lambda w: f"gpu:{gpus(w)}" if gpus(w) else None),
    "nodes": nodes,
    "tasks": on_several_nodes(nodes),
    "tasks_per_gpu": on_several_nodes(lambda wildcards: 0),
    "mpi": on_several_nodes(lambda wildcards: "srun"),
}


def step(rule, launch=""):
    """The command of a rule. The job file holds its settings, and says which input is which."""
    program = f"{PYTHON} -m pipeline_steps.{launch}{SPECS[rule].step}"
    return f"{program} {{params.job:q}} {{threads}} 2>&1 | tee {{log:q}} >&2"


def step_on_devices(rule, gpus_and_nodes="{resources.gpu} 1"):
    return step(rule, f"launch {gpus_and_nodes} ")

import os
import re
import shlex
import sys
from pathlib import Path

from pipeline_steps import settings as settings_file
from pipeline_steps.corpora import CORPORA
from pipeline_steps.jobs import RUNS, SHARDS
from pipeline_steps.keys import SOURCE
from pipeline_steps.launch import visible_gpus
from pipeline_steps.plan import Plan
from protocat.errors import InputError

try:
    settings = settings_file.load(config)
    plan = Plan(settings)
except InputError as error:
    print(f"Error: {error}", file=sys.stderr)
    sys.exit(1)

if not workflow.remote_exec:
    for job in plan.pending.values():
        job.write()

# DVC wants each of its outputs to exist, also for corpora that are not in use.
for corpus in CORPORA:
    for home in (SHARDS, RUNS):
        (home / corpus).mkdir(parents=True, exist_ok=True)

LOCAL_GPUS = len(visible_gpus())
GPUS = min(LOCAL_GPUS, 1) if settings.gpus is None else settings.gpus
if LOCAL_GPUS and "gpu" not in workflow.global_resources:
    workflow.register_resource("gpu", LOCAL_GPUS)

os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(SOURCE), os.getenv("PYTHONPATH")]))

PYTHON = shlex.quote(sys.executable).replace("{", "{{").replace("}", "}}")
MANIFEST = "{home}/{name}/manifest.json"
LOG = "logs/{home}/{name}.log"


def outputs_of(jobs):
    return [ancient(path) if job.finished else path for job in jobs for path in job.outputs]


def needs(job):
    files = {"job": [str(job.file)], "results": outputs_of([*job.inputs.values(), *job.after])}
    return {role: ancient(paths) for role, paths in files.items()} if job.finished else files


def job_of(wildcards):
    return plan.pending[f"{wildcards.home}/{wildcards.name}"]


def inputs(wildcards):
    return needs(job_of(wildcards))


def pending(*steps):
    """A pattern for the names of these steps' unfinished jobs. A finished one has no rule."""
    names = {job.folder.name for job in plan.pending.values() if job.step in steps}
    return "|".join(map(re.escape, sorted(names))) or "(?!)"


def gpus(wildcards):
    """No more ranks than a batch has items, so that the device count never changes the batch."""
    job = job_of(wildcards)
    return 0 if job.light and settings.gpus is None else min(GPUS, job.most_ranks)


def nodes(wildcards):
    return max(min(settings.nodes, job_of(wildcards).most_ranks // max(GPUS, 1)), 1)


def on_several_nodes(value):
    return lambda wildcards: value(wildcards) if nodes(wildcards) > 1 else None


# SLURM counts `gpu` over a whole job but `gres` on each node. With `mpi`, the job calls srun itself.
SPREAD = {
    "gpu": lambda wildcards: gpus(wildcards) if nodes(wildcards) == 1 else 0,
    "gres": on_several_nodes(lambda wildcards: f"gpu:{gpus(wildcards)}" if GPUS else None),
    "nodes": nodes,
    "tasks": on_several_nodes(nodes),
    "tasks_per_gpu": on_several_nodes(lambda wildcards: 0),
    "mpi": on_several_nodes(lambda wildcards: "srun"),
}


def command(step):
    return f"{PYTHON} -m pipeline_steps.{step} {{input.job:q}} {{threads}} 2>&1 | tee {{log:q}} >&2"


def device_command(step, gpus_and_nodes="{resources.gpu} 1"):
    return command(f"launch {gpus_and_nodes} {step}")


wildcard_constraints:
    home=r"(?:data/shards|data/cache|results/runs)/\w+",

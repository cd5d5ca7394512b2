"""Whether this machine has what the due jobs need. No check changes a file."""

import shutil
import subprocess
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from pipeline_steps import params
from pipeline_steps.corpora.adapter import Adapter
from pipeline_steps.gpus import require_gpus, visible_gpus
from pipeline_steps.graph import devices
from pipeline_steps.graph.jobs import Job
from pipeline_steps.settings import Settings
from pipeline_steps.specs.prepare import WriteShards
from protocat.errors import InputError
from protocat.media import mesh_weights

SPARE = 1.2  # times the results' size, for checkpoints and scratch files
SLURM_SECONDS = 15


class Finding(NamedTuple):
    subject: str
    is_fine: bool
    text: str


def check_data(adapter: Adapter) -> Finding:
    try:
        if adapter.raw_files():
            return Finding(adapter.name, True, f"found in {adapter.raw}")
    except (InputError, OSError) as error:
        return Finding(adapter.name, False, str(error))
    if not adapter.can_acquire():
        advice = adapter.access or adapter.layout
        return Finding(adapter.name, False, f"not found in {adapter.raw}. {advice}")
    if adapter.synthetic:
        return Finding(adapter.name, True, "will be generated")
    return Finding(adapter.name, True, "will be downloaded; the server has not been tried")


def check_landmarks(jobs: list[Job]) -> Iterator[Finding]:
    if any(map(devices.has_face_network, jobs)) and not find_spec("face_alignment"):
        advice = "install the `landmarks` extra, or set `landmarks: mesh`"
        yield Finding("landmarks", False, f"face-alignment is not installed: {advice}")
    if any(isinstance(job.spec, WriteShards) and job.spec.landmarks == "mesh" for job in jobs):
        yield check_mesh()


def check_mesh() -> Finding:
    try:
        folder = mesh_weights.present_folder()
    except InputError as error:
        return Finding("landmarks", False, str(error))
    if folder:
        return Finding("landmarks", True, f"the face mesh is in {folder}")
    advice = "if jobs have no network, first run `protocat crop` on any video here"
    return Finding("landmarks", True, f"the face mesh will be downloaded; {advice}")


def check_disk(size: float) -> Finding:
    """`data` may be a link to another disk, and holds nearly all of it."""
    free = shutil.disk_usage("data" if Path("data").exists() else ".").free
    text = f"{free / 1e9:.1f} GB free, and the run needs about {SPARE * size / 1e9:.1f}"
    return Finding("disk", free > SPARE * size, text)


def check_gpus(wanted: int, on_cluster: bool) -> Finding:
    if not wanted:
        advice = "; set `gpus: 1` to ask the cluster for one" if on_cluster else ""
        return Finding("GPU", True, f"none will be used{advice}")
    if on_cluster and not visible_gpus():
        return Finding("GPU", True, "none on this node; each job tries its own as it starts")
    try:
        return Finding("GPU", True, ", ".join(require_gpus(1 if on_cluster else wanted)))
    except InputError as error:
        return Finding("GPU", False, str(error))


def ask(*command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, timeout=SLURM_SECONDS)


def training_request(settings: Settings, profile: dict[str, Any]) -> list[str]:
    resources = profile.get("default-resources") or {}
    if isinstance(resources, list):
        resources = dict(item.split("=", 1) for item in resources)
    request = {
        "partition": resources.get("slurm_partition"),
        "account": resources.get("slurm_account"),
        "time": resources.get("runtime") if str(resources.get("runtime")).isdecimal() else None,
        "nodes": settings.nodes,
        "cpus-per-task": settings.threads,
        "mem": settings.memory_mb,
        "gres": settings.gpus and f"gpu:{settings.gpus}",
    }
    return [f"--{name}={value}" for name, value in request.items() if value]


def check_slurm(settings: Settings, profile: Path | None) -> Finding:
    """Only with a profile is the controller asked, about a training job. Nothing is submitted."""
    if profile is None:
        if settings.nodes > 1:
            return Finding("SLURM", False, "`nodes` above 1 needs it: add --profile")
        is_installed = "installed; add --profile to try it" if shutil.which("sbatch") else "absent"
        return Finding("SLURM", True, f"not asked for ({is_installed})")
    if missing := [name for name in ("sbatch", "srun", "squeue") if not shutil.which(name)]:
        return Finding(
            "SLURM", False, f"{', '.join(missing)}: not found. Run this on a login node."
        )
    values = params.read_yaml(profile / "config.yaml").values
    options = training_request(settings, values)
    try:
        answer = ask("sbatch", "--test-only", *options, "--wrap=true")
        has_states = values.get("slurm-status-command") == "squeue" or not shutil.which("sacct")
        has_states = has_states or not ask("sacct", "--noheader", "--starttime=now").returncode
    except subprocess.TimeoutExpired:
        return Finding("SLURM", False, f"did not answer within {SLURM_SECONDS} s")
    if answer.returncode:
        return Finding("SLURM", False, f"refuses {' '.join(options)}: {answer.stderr.strip()}")
    if not has_states:
        advice = f"add `slurm-status-command: squeue` to {profile / 'config.yaml'}"
        return Finding("SLURM", False, f"`sacct` fails, so no job would be seen to end: {advice}")
    return Finding("SLURM", True, f"accepts {' '.join(options)}")

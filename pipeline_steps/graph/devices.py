"""How many GPUs and nodes a job gets, and whether this machine has them."""

import sys
from collections.abc import Iterable

from pipeline_steps.gpus import require_gpus
from pipeline_steps.graph.jobs import Job
from pipeline_steps.launch import require_allocation
from pipeline_steps.settings import Settings
from pipeline_steps.specs.prepare import Check, CorpusSpec, WriteShards
from pipeline_steps.specs.publish import Publish
from pipeline_steps.specs.train import (
    Embed,
    EncoderSpec,
    ImportEncoder,
    ImportModel,
    Metatrain,
    Pretrain,
    TryOut,
)

LIGHT_HIDDEN = 128
CROPPING_MB, FACE_ALIGNMENT_MB = 3000, 1500  # for the job; and more for each of its workers


def has_face_network(job: Job) -> bool:
    return isinstance(job.spec, WriteShards) and job.spec.landmarks == "face-alignment"


def cropping_workers(job: Job) -> int:
    """Each worker holds its own copy of face-alignment's networks, also on a GPU."""
    return 4 if has_face_network(job) else 16


def cropping_memory(job: Job, workers: int) -> int:
    return CROPPING_MB + (FACE_ALIGNMENT_MB * workers if has_face_network(job) else 0)


def takes_devices(job: Job) -> bool:
    if isinstance(job.spec, CorpusSpec):
        return has_face_network(job)
    return not isinstance(job.spec, Check | ImportEncoder | ImportModel | Publish | TryOut)


def most_ranks(job: Job) -> int:
    """No more than a batch has items, so that the device count never changes the batch."""
    match job.spec:
        case Pretrain(recipe=recipe):
            return recipe.batch
        case Metatrain(recipe=recipe):
            return min(recipe.batch, recipe.episodes)
    return 1


def is_light(job: Job) -> bool:
    """Only a head on narrow embeddings: sooner done beside others than queued for a GPU."""

    def is_narrow(table: Job) -> bool:
        encoder = table.inputs["encoder"].spec
        assert isinstance(table.spec, Embed) and isinstance(encoder, EncoderSpec)
        return table.spec.layer != "frontend" and encoder.encoder.hidden <= LIGHT_HIDDEN

    tables = [source for source in job.inputs.values() if isinstance(source.spec, Embed)]
    return bool(tables) and all(map(is_narrow, tables))


def gpus_of(job: Job, settings: Settings, local_gpus: int) -> int:
    """On each of its nodes."""
    if not takes_devices(job):
        return 0
    if settings.gpus is None:
        return 0 if is_light(job) else min(local_gpus, 1)
    return min(settings.gpus, most_ranks(job))


def nodes_of(job: Job, settings: Settings) -> int:
    return max(min(settings.nodes, most_ranks(job) // (settings.gpus or 1)), 1)


def is_forked(job: Job, settings: Settings, local_gpus: int) -> bool:
    """Whether it is small enough for the fork server. Only Linux forks such a process safely."""
    is_small = settings.threads == 1 and not gpus_of(job, settings, local_gpus)
    return sys.platform == "linux" and takes_devices(job) and is_small


def require_here(jobs: Iterable[Job], settings: Settings, local_gpus: int) -> list[str]:
    """Refuse to start what this machine could not finish. Gives the names of the GPUs in use."""
    jobs = list(jobs)
    if any(nodes_of(job, settings) > 1 for job in jobs):
        require_allocation()
    gpus = max((gpus_of(job, settings, local_gpus) for job in jobs), default=0)
    return require_gpus(gpus) if gpus else []

"""How many GPUs and nodes a job gets."""

from pipeline_steps.graph.jobs import Job
from pipeline_steps.settings import Settings
from pipeline_steps.specs.train import Embed, EncoderSpec, Metatrain, Pretrain

LIGHT_HIDDEN = 128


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
    if settings.gpus is None:
        return 0 if is_light(job) else min(local_gpus, 1)
    return min(settings.gpus, most_ranks(job))


def nodes_of(job: Job, settings: Settings) -> int:
    return max(min(settings.nodes, most_ranks(job) // (settings.gpus or 1)), 1)

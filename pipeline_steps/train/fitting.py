"""What the steps that train share: joining other processes, and resuming from a checkpoint."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import torch.distributed as distributed

from pipeline_steps.step import Step
from protocat.config import Recipe
from protocat.devices import best_device
from protocat.training import Curves, Task, Trainer


@contextmanager
def ranks() -> Iterator[None]:
    """Join the other processes, if torchrun started several."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield
        return
    distributed.init_process_group(
        "nccl" if best_device().type == "cuda" else "gloo", timeout=timedelta(hours=2)
    )
    distributed.barrier()  # the first rank has made the job's folders
    yield
    distributed.barrier()
    distributed.destroy_process_group()


def fit(step: Step, name: str, task: Task, recipe: Recipe) -> Curves:
    """Train from the last checkpoint, with curves in logs/ that can be watched meanwhile."""
    live = Path("logs", f"{step.folder.name}.{name}.csv")
    return Trainer(task, recipe, step.spec.seed).fit(step.work / f"{name}.pt", live)

"""The one training loop. It resumes exactly, on one device or several."""

import csv
import errno
import math
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.distributed as distributed
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from protocat.config import Recipe
from protocat.devices import best_device, loaded, quick_products
from protocat.errors import InputError
from protocat.files import replacing
from protocat.progress import tracked
from protocat.training.divergence import CHECK_STEPS, DivergenceCheck
from protocat.training.optimisers import Optimisers
from protocat.training.schedules import rates
from protocat.training.tensorboard import EventFile

Curves = list[dict[str, float]]
CHECKPOINT_SECONDS = 2  # epochs shorter than this are not each worth a checkpoint


class Task(nn.Module):
    """What to learn: `encoders` and a `head`, from `items` numbered items in each epoch."""

    encoders: nn.Module
    head: nn.Module
    items: int
    title = "training"  # for errors, as is the section of the settings that holds the recipe
    section = "recipe"

    def load(self, epoch: int, items: np.ndarray) -> Any:
        """Read a batch. It may run in a thread, and must depend on its arguments alone."""
        raise NotImplementedError

    def forward(self, batch: Any) -> Tensor:
        """The mean loss of the batch's items."""
        raise NotImplementedError

    def validate(self) -> dict[str, float]:
        """Figures for the curves. The epoch with the highest `score` is kept."""
        raise NotImplementedError


def rank_and_world() -> tuple[int, int]:
    if distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return 0, 1


class Trainer:
    """Randomness comes from the seed and the epoch alone, so a checkpoint needs no generators."""

    def __init__(self, task: Task, recipe: Recipe, seed: int) -> None:
        self.recipe, self.seed, self.device = recipe, seed, best_device()
        self.task = task.to(self.device)
        self.rank, self.world = rank_and_world()
        self.batch = min(recipe.batch, task.items)
        self.steps = task.items // self.batch
        self.optimisers = Optimisers(task.encoders, task.head, recipe, self.device)
        self.divergence = DivergenceCheck(
            task.title,
            {f"{task.section}.rate": task.encoders, f"{task.section}.head_rate": task.head},
        )
        self.parallel = DistributedDataParallel(task) if self.world > 1 else None
        self.curves: Curves = []
        self.best: dict[str, Tensor] = {}

    def fit(self, checkpoint: Path | None = None, curves_file: Path | None = None) -> Curves:
        """Train, and leave the task with the weights that validation liked best.

        The curves grow in `curves_file`, and in the folder tensorboard/ beside it.
        """
        if checkpoint and checkpoint.exists():
            self.resume(checkpoint)
        saved = time.monotonic()
        epochs = range(len(self.curves), self.recipe.epochs)
        events = None
        if curves_file and epochs and not self.rank:
            events = EventFile(curves_file.parent / "tensorboard" / curves_file.stem, self.curves)
        for epoch in tracked(epochs, len(epochs), "training"):
            self.review(epoch, self.train(epoch))
            if curves_file and events:
                write_curves(curves_file, self.curves)
                with naming(events.path):
                    events.add(self.curves[-1])
            if checkpoint and not self.rank and time.monotonic() - saved > CHECKPOINT_SECONDS:
                self.save(checkpoint)
                saved = time.monotonic()
        if self.best:
            self.task.load_state_dict(self.best)
        return self.curves

    def pieces(self, epoch: int) -> Iterator[list[np.ndarray]]:
        """For each step, this rank's share of the items, in micro-batches."""
        order = np.random.default_rng([self.seed, epoch]).permutation(self.task.items)
        for items in order[: self.steps * self.batch].reshape(self.steps, self.batch):
            share = items[self.rank :: self.world]
            yield np.array_split(share, math.ceil(len(share) / self.recipe.micro_batch))

    @quick_products()
    def train(self, epoch: int) -> float:
        self.task.train()
        torch.manual_seed(
            np.random.SeedSequence([self.seed, epoch, self.rank]).generate_state(1)[0]
        )
        steps = list(self.pieces(epoch))
        pieces = (items for step in steps for items in step)
        batches = loaded(lambda items: self.task.load(epoch, items), pieces)
        self.divergence.start(self.curves[0]["loss"] if self.curves else None)
        total = torch.zeros((), device=self.device)
        unchecked: list[Tensor] = []
        for step, micro_batches in tracked(enumerate(steps), self.steps, f"epoch {epoch + 1}"):
            losses = [self.backward(next(batches), items, micro_batches) for items in micro_batches]
            self.optimisers.step(*rates(self.recipe, epoch * self.steps + step, self.steps))
            total = sum(losses, total)
            unchecked.append(torch.stack(losses).sum())
            if step % CHECK_STEPS == 0 or step == self.steps - 1:
                self.divergence.check(self.over_ranks(torch.stack(unchecked).mean()), epoch)
                unchecked.clear()
        return self.over_ranks(total) / self.steps

    def backward(self, batch: Any, items: np.ndarray, step: list[np.ndarray]) -> Tensor:
        """Add the gradient of one of the step's micro-batches, and give its share of the loss."""
        accumulates = items is not step[-1]
        with self.parallel.no_sync() if self.parallel and accumulates else nullcontext():
            # Ranks' gradients are averaged, and their shares need not be equal.
            weight = len(items) * self.world / self.batch
            loss = (self.parallel or self.task)(batch) * weight
            self.optimisers.backward(loss)
        return loss.detach()

    def over_ranks(self, value: Tensor) -> float:
        """The mean, so that all ranks stop together or not at all."""
        if self.parallel:
            distributed.all_reduce(value)
        return value.item() / self.world

    def review(self, epoch: int, loss: float) -> None:
        if self.parallel:  # batch norm's statistics differ between ranks
            for buffer in self.task.buffers():
                distributed.broadcast(buffer, 0)
        try:
            figures = self.task.eval().validate()
        except FloatingPointError:
            raise self.divergence.error("validation's outputs are not finite", epoch) from None
        if all(figures["score"] >= row["score"] for row in self.curves):
            self.best = {k: v.to("cpu", copy=True) for k, v in self.task.state_dict().items()}
        self.curves.append({"epoch": epoch + 1, "loss": loss} | figures)

    def parts(self) -> dict[str, Any]:
        return {"task": self.task, "scaler": self.optimisers.scaler} | self.optimisers.by_name

    def save(self, checkpoint: Path) -> None:
        state = {name: part.state_dict() for name, part in self.parts().items()}
        with naming(checkpoint), replacing(checkpoint) as scratch, scratch.open("wb") as file:
            torch.save(state | {"curves": self.curves, "best": self.best}, file)

    def resume(self, checkpoint: Path) -> None:
        try:
            with zipfile.ZipFile(checkpoint) as archive:  # torch.load ignores the checksums
                if archive.testzip():
                    raise zipfile.BadZipFile
            state = torch.load(checkpoint, "cpu", weights_only=True)
        except (zipfile.BadZipFile, RuntimeError):
            raise InputError(f"{checkpoint}: damaged; delete it to train from the start") from None
        for name, part in self.parts().items():
            part.load_state_dict(state[name])
        self.curves, self.best = state["curves"], state["best"]


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """A failed write names no file, and torch turns it into a RuntimeError about its archive."""
    try:
        yield
    except (OSError, RuntimeError) as error:
        cause = error if isinstance(error, OSError) else error.__context__
        if not isinstance(cause, OSError):
            cause = OSError(errno.EIO, "The write failed")
        advice = "Make room, and run again to resume from the last checkpoint. Could not write"
        raise OSError(cause.errno, f"{cause.strerror}. {advice}", str(path)) from None


def write_curves(path: Path, curves: Curves) -> None:
    with naming(path), replacing(path) as scratch, scratch.open("w", newline="") as file:
        writer = csv.DictWriter(file, curves[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows({name: round(value, 4) for name, value in row.items()} for row in curves)

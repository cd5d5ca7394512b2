"""Running a method over drawn episodes. Validation and testing both come through here."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from protocat.data.embedding import Rows
from protocat.data.episodes import PADDING, Draw, Role
from protocat.methods.base import Batch, Episodes, Method
from protocat.progress import tracked

# Embedding values in one batch of episodes: a CPU is fastest within its cache.
BATCH_VALUES = {"cpu": 2**21, "cuda": 2**28}


def as_batch(
    draw: Draw, support: Mapping[str, Tensor], query: Mapping[str, Tensor], role: Role
) -> Batch:
    """Shape each stream's [E * S, T, d] supports and [E * Q, T, d] queries into episodes."""
    device = next(iter(query.values())).device
    ways = draw.words.shape[1]
    labels = torch.arange(ways, device=device).repeat_interleave(draw.support.shape[1] // ways)
    replaced = None
    if role == "generalised":
        replaced = torch.from_numpy(draw.words).to(device, non_blocking=True)
    return {
        stream: Episodes(
            support[stream].unflatten(0, draw.support.shape),
            labels,
            query[stream].unflatten(0, draw.query.shape),
            role,
            replaced,
            torch.as_tensor(draw.query),
            ways,
        )
        for stream in query
    }


@dataclass(frozen=True)
class Outcome:
    """Each query's best base and best novel column, which is all that scores need. [E, Q]."""

    draw: Draw
    base: int
    best_base: np.ndarray
    best_novel: np.ndarray
    margin: np.ndarray  # of the best base logit over the best novel one

    def predictions(self, bias: float = 0.0) -> np.ndarray:
        """Columns, after `bias` is taken from the base logits."""
        return np.where(self.margin >= bias, self.best_base, self.best_novel)

    def predicted_words(self, bias: float = 0.0) -> np.ndarray:
        """The same as labels, which mean one word in every episode."""
        columns = self.predictions(bias)
        novel = np.take_along_axis(self.draw.words, self.best_novel - self.base, axis=1)
        return np.where(columns < self.base, columns, novel)

    @np.errstate(invalid="ignore")
    def accuracies(self, bias: float = 0.0) -> dict[str, np.ndarray]:
        """Base and novel accuracy and their harmonic mean, in percent, for each episode [E].

        With no base queries, base accuracy and the mean are NaN.
        """
        targets = self.draw.targets
        right = self.predictions(bias) == targets
        is_novel = targets >= self.base
        base, novel = (
            100 * (right & group).sum(axis=1) / group.sum(axis=1)
            for group in ((targets != PADDING) & ~is_novel, is_novel)
        )
        h_mean = 2 * base * novel / np.maximum(base + novel, 1e-9)
        return {"base": base, "novel": novel, "h_mean": h_mean}

    def means(self, bias: float = 0.0) -> dict[str, float]:
        return {name: float(values.mean()) for name, values in self.accuracies(bias).items()}


@torch.no_grad()
def logits_of(
    method: Method,
    draw: Draw,
    supports: Mapping[str, Rows],
    queries: Mapping[str, Rows] | None = None,
) -> Tensor:
    """[E, Q, classes]. `queries`, if given, holds the same clips under another condition."""
    method.eval()
    device = next(iter(method.state_dict().values())).device
    prepared = method.prepare()

    def read(tables: Mapping[str, Rows], rows: np.ndarray) -> dict[str, Tensor]:
        return {name: table.read(rows.ravel()).to(device).float() for name, table in tables.items()}

    clip_values = next(iter(supports.values())).read(np.zeros(1, np.int64)).numel()
    size = max(BATCH_VALUES[device.type] // (clip_values * draw.query.shape[1]), 1)
    starts = range(0, len(draw), size)
    logits = torch.empty(0)
    for start in tracked(starts, len(starts), "episodes"):
        some = draw[start : start + size]
        batch = as_batch(
            some, read(supports, some.support), read(queries or supports, some.query), "test"
        )
        scores = method(batch, prepared)
        if not start:
            logits = scores.new_empty(len(draw), *scores.shape[1:])
        logits[start : start + size] = scores
    return logits.cpu()


def outcome_of(logits: Tensor, draw: Draw) -> Outcome:
    base = logits.shape[-1] - draw.words.shape[1]
    old, new = logits[..., :base].max(dim=-1), logits[..., base:].max(dim=-1)
    margin = (old.values - new.values).numpy()
    if not np.isfinite(margin).all():
        raise FloatingPointError("the logits are not finite: training diverged, so lower its rate")
    return Outcome(draw, base, old.indices.numpy(), base + new.indices.numpy(), margin)

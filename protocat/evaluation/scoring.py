"""Running a method over drawn episodes. Validation and testing both come through here."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from protocat.data.embedding import Rows
from protocat.data.episodes import PADDING, Draw, Role
from protocat.devices import quick_products
from protocat.methods.base import Batch, Episodes, Method, is_pairwise
from protocat.progress import tracked

# Embedding values in one batch of episodes: a CPU is fastest within its cache.
BATCH_VALUES = {"cpu": 2**21, "cuda": 2**28}
WORDS_AT_ONCE = 64
LEAST_REPEATS = 4  # of a query with a support, for a table of all pairs to beat `ranking`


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


@dataclass(frozen=True)
class Tables:
    """By stream, the embeddings that a draw's rows stand for."""

    supports: Mapping[str, Rows]
    queries: Mapping[str, Rows]
    device: torch.device
    prepared: Any  # by the method
    width: int  # the queries of an episode

    def read(self, tables: Mapping[str, Rows], rows: np.ndarray) -> dict[str, Tensor]:
        return {s: table.read(rows.ravel()).to(self.device).float() for s, table in tables.items()}

    @cached_property
    def batch_clips(self) -> int:
        first = next(iter(self.supports.values())).read(np.zeros(1, np.int64))
        return max(BATCH_VALUES[self.device.type] // first.numel(), 1)

    def logits(self, method: Method, draw: Draw, role: Role) -> Tensor:
        """[E, Q, columns], a few episodes at a time."""
        size = max(self.batch_clips // draw.query.shape[1], 1)
        starts, logits = range(0, len(draw), size), None
        for start in tracked(starts, len(starts), "episodes"):
            some = draw[start : start + size]
            support = self.read(self.supports, some.support)
            query = self.read(self.queries, some.query)
            scores = method(as_batch(some, support, query, role), self.prepared)
            if logits is None:
                logits = scores.new_empty(len(draw), *scores.shape[1:])
            logits[start : start + size] = scores
        assert logits is not None
        return logits.cpu()

    def against(self, method: Method, clips: np.ndarray, words: np.ndarray, role: Role) -> Tensor:
        """[U, columns]: the queries `clips` [U] against the supports `words` [N, K]."""
        count = math.ceil(len(clips) / max(self.batch_clips, self.width))
        queries = np.resize(clips, (count, math.ceil(len(clips) / count)))  # the first come again
        unused = np.zeros((count, len(words)), int)
        draw = Draw(unused, np.tile(words.ravel(), (count, 1)), queries, unused)
        return self.logits(method, draw, role).flatten(0, 1)[: len(clips)]


@torch.no_grad()
@quick_products()
def logits_of(
    method: Method,
    draw: Draw,
    supports: Mapping[str, Rows],
    queries: Mapping[str, Rows] | None = None,
    ranking: bool = False,
) -> Tensor:
    """[E, Q, classes]. `queries`, if given, holds the same clips under another condition.

    With `ranking`, only each query's best base and best novel logit need be exact.
    """
    device = next(iter(method.eval().state_dict().values())).device
    tables = Tables(supports, queries or supports, device, method.prepare(), draw.query.shape[1])
    ranker = method.for_ranking() if ranking else method
    if not is_pairwise(method):
        return tables.logits(ranker, draw, "test")
    # Each clip then meets the base words once, however many episodes it is in.
    ways = draw.words.shape[1]
    clips, clip_of = np.unique(draw.query, return_inverse=True)
    taught = draw.support.reshape(len(draw) * ways, -1)
    words, word_of = np.unique(taught, axis=0, return_inverse=True)
    rows = torch.from_numpy(clip_of.reshape(draw.query.shape))
    base = tables.against(ranker, clips, words[:1], "test")[:, :-1]
    if len(clips) * len(words) * LEAST_REPEATS > draw.query.size * ways:
        return torch.cat([base[rows], tables.logits(ranker, draw, "novel")[..., -ways:]], dim=-1)
    # In a small corpus the same supports come up again and again, and so are met once too.
    groups = np.split(words, range(WORDS_AT_ONCE, len(words), WORDS_AT_ONCE))
    pairs = torch.cat([tables.against(method, clips, g, "novel")[:, -len(g) :] for g in groups], 1)
    columns = torch.from_numpy(word_of.reshape(len(draw), 1, ways))
    return torch.cat([base[rows], pairs[rows[..., None], columns]], dim=-1)


def outcome_of(logits: Tensor, draw: Draw) -> Outcome:
    base = logits.shape[-1] - draw.words.shape[1]
    old, new = logits[..., :base].max(dim=-1), logits[..., base:].max(dim=-1)
    margin = (old.values - new.values).numpy()
    if not np.isfinite(margin).all():
        raise FloatingPointError("the logits are not finite: training diverged, so lower its rate")
    return Outcome(draw, base, old.indices.numpy(), base + new.indices.numpy(), margin)

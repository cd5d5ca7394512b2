"""DeepEMD (Zhang et al., 2020): clips are sets of frames, compared by optimal transport.

A logit is the cosine that the best matching of a query's frames to a prototype's earns, so the
order of frames plays no part. Each logit costs one linear programme for each stream.
"""

import copy
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from protocat.methods.base import Batch, Head, Method, Sizes, TrainingSet, mean
from protocat.methods.transport import Transport

SCALE = 12.5
COSINES_AT_ONCE = {"cpu": 2**19, "cuda": 2**26}


class DeepEMD(Method):
    """Its heads only hold the base words' means: the streams must be ranked together."""

    role = "novel"
    follows_encoder = True
    pairwise = True
    best_only = False

    def __init__(self, streams: tuple[str, ...], sizes: Sizes, temperature: float = 1.0) -> None:
        super().__init__()
        heads = nn.ModuleDict({stream: Head(sizes[stream]) for stream in streams})
        self.heads: Mapping[str, Head] = heads  # type: ignore[assignment]
        self.scale = SCALE / temperature

    def start(self, training: Mapping[str, TrainingSet]) -> None:
        for stream, head in self.heads.items():
            head.start(training[stream])

    def for_ranking(self) -> Method:
        ranker = copy.copy(self)
        ranker.best_only = True
        return ranker

    def logits(self, batch: Batch, prepared: None) -> Tensor:
        first = next(iter(batch.values()))
        logits = torch.stack(
            [
                self.scores(
                    {stream: episodes.query[n] for stream, episodes in batch.items()},
                    {stream: episodes.prototypes[n] for stream, episodes in batch.items()},
                )
                for n in range(len(first.query))
            ]
        )
        if first.role == "novel":
            return logits
        base = self.scores(
            {stream: episodes.query.flatten(0, 1) for stream, episodes in batch.items()},
            {stream: head.base for stream, head in self.heads.items()},
        )
        return torch.cat([base.unflatten(0, logits.shape[:2]), logits], dim=-1)

    def scores(self, queries: Mapping[str, Tensor], rows: Mapping[str, Tensor]) -> Tensor:
        """By stream, [Q, T, d] and [C, T, d] -> logits [Q, C]."""
        some = next(iter(rows.values()))
        size = max(COSINES_AT_ONCE[some.device.type] // (len(some) * some.shape[1] ** 2), 1)
        solve = best_solved if self.best_only else all_solved
        chunks = zip(*(queries[stream].split(size) for stream in rows), strict=True)
        return torch.cat(
            [
                solve(list(map(Transport.between, chunk, rows.values())), self.scale)
                for chunk in chunks
            ]
        )


def all_solved(streams: list[Transport], scale: float) -> Tensor:
    return mean([scale * problems.similarity() for problems in streams])


def best_solved(streams: list[Transport], scale: float) -> Tensor:
    """[Q, C], exact at each query's maximum. The rest may be upper bounds that lie below it."""
    logits = mean([scale * problems.upper_bound() for problems in streams])
    solved = torch.zeros_like(logits, dtype=torch.bool)
    while True:
        best = logits.argmax(dim=-1, keepdim=True)
        pending = (torch.zeros_like(solved).scatter(-1, best, True) & ~solved).nonzero(
            as_tuple=True
        )
        if not len(pending[0]):
            return logits
        logits[pending] = all_solved([problems.select(pending) for problems in streams], scale)
        solved[pending] = True

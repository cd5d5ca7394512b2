"""DeepEMD (Zhang et al., 2020): clips are sets of frames, compared by optimal transport."""

import numpy as np
import torch
from ot.lp.emd_wrap import emd_c
from torch import Tensor

from protocat.methods.base import Episodes, Head, unit

SCALE = 12.5


class DeepEMD(Head):
    def prepare(self) -> dict[int, Tensor]:
        """Room for each query's base logits, which no episode affects."""
        return {}

    def forward(self, episodes: Episodes, prepared: dict[int, Tensor]) -> Tensor:
        logits = torch.stack(list(map(similarity, episodes.query, episodes.prototypes)))
        if episodes.role != "novel":
            logits = torch.cat([self.base_logits(episodes, prepared), logits], dim=-1)
        return SCALE / self.temperature * logits

    def base_logits(self, episodes: Episodes, known: dict[int, Tensor]) -> Tensor:
        queries = episodes.query.flatten(0, 1)
        if episodes.query_ids is None:
            return similarity(queries, self.base).unflatten(0, episodes.query.shape[:2])
        ids = episodes.query_ids.flatten().tolist()
        if fresh := {clip: row for row, clip in enumerate(ids) if clip not in known}:
            scores = similarity(queries[list(fresh.values())], self.base)
            known.update(zip(fresh, scores, strict=True))
        return torch.stack([known[clip] for clip in ids]).unflatten(0, episodes.query.shape[:2])


def similarity(query: Tensor, rows: Tensor) -> Tensor:
    """The cosine that the best transport plan earns: [Q, T, d] and [C, T, d] -> [Q, C]."""
    centred = (unit(x - x.mean(dim=-1, keepdim=True)) for x in (query, rows))
    cosines = torch.einsum("qid,cjd->qcij", *centred)
    supply = torch.einsum("qid,cd->qci", query, rows.mean(dim=1))
    demand = torch.einsum("cjd,qd->qcj", rows, query.mean(dim=1))
    costs = flat(1 - cosines)
    # POT's solver without its wrapper, whose checks take several times as long as solving.
    plans = [
        emd_c(source, sink, cost, 100_000, 1)[0]
        for source, sink, cost in zip(shares(supply), shares(demand), costs, strict=True)
    ]
    return (torch.from_numpy(np.array(plans)).to(cosines).view_as(cosines) * cosines).sum((-2, -1))


def flat(values: Tensor) -> np.ndarray:
    return values.detach().flatten(0, 1).double().contiguous().cpu().numpy()


def shares(relevance: Tensor) -> np.ndarray:
    weights = np.maximum(flat(relevance), 0) + 1e-3
    return weights / weights.sum(axis=-1, keepdims=True)

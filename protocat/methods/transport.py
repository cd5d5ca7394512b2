"""Optimal transport between the frames of clips: exact on the CPU, or bounded on any device."""

from typing import NamedTuple

import numpy as np
import torch
from ot.lp.emd_wrap import emd_c
from torch import Tensor

from protocat.devices import loaded
from protocat.methods.base import unit

PROBLEMS_PER_TASK = 32  # that one thread solves at a time
SMOOTHING, SINKHORN_STEPS = 0.03, 5  # they decide how tight a bound is, never whether it holds
ROUNDING = 1e-5


class Transport(NamedTuple):
    """Problems [...], each of moving one clip's frames onto another's for the most cosine."""

    cosines: Tensor  # [..., T, T]
    supply: Tensor  # [..., T] in float64, summing to 1
    demand: Tensor

    @classmethod
    def between(cls, query: Tensor, rows: Tensor) -> "Transport":
        """[Q, T, d] and [C, T, d] -> problems [Q, C]. Frames like the other clip weigh more."""
        centred = (unit(x - x.mean(dim=-1, keepdim=True)) for x in (query, rows))
        return cls(
            torch.einsum("qid,cjd->qcij", *centred),
            shares(torch.einsum("qid,cd->qci", query, rows.mean(dim=1))),
            shares(torch.einsum("cjd,qd->qcj", rows, query.mean(dim=1))),
        )

    def select(self, index: tuple[Tensor, ...]) -> "Transport":
        return Transport(*(values[index] for values in self))

    def similarity(self) -> Tensor:
        """The cosine that the best plan earns, [...]. Gradients take the plan as a constant."""
        axes = self.supply.dim() - 2
        supply, demand, costs = (
            values.detach().flatten(0, axes).double().contiguous().cpu().numpy()
            for values in (self.supply, self.demand, 1 - self.cosines)
        )

        def solve(start: int) -> list[np.ndarray]:
            problems = range(start, min(start + PROBLEMS_PER_TASK, len(costs)))
            # POT's solver without its wrapper, whose checks take several times as long.
            return [emd_c(supply[n], demand[n], costs[n], 100_000, 1)[0] for n in problems]

        # The solver frees the GIL, so beside a GPU all of the job's threads share the work.
        tasks = loaded(solve, range(0, len(costs), PROBLEMS_PER_TASK))
        plans = torch.from_numpy(np.array([plan for task in tasks for plan in task]))
        return (plans.to(self.cosines).view_as(self.cosines) * self.cosines).sum((-2, -1))

    def upper_bound(self) -> Tensor:
        """No less than `similarity`, [...].

        No plan earns more than `supply . u + demand . v`, if `u_i + v_j >= cosine_ij` throughout.
        A few of Sinkhorn's steps find a good v, and two maxima then make the pair valid.
        """
        cosines = self.cosines.contiguous()
        supply, demand = self.supply.to(cosines), self.demand.to(cosines)
        # Relative to each row's best, and with a floor, so that nothing underflows.
        kernel = (
            (cosines - cosines.amax(dim=-1, keepdim=True)).div_(SMOOTHING).clamp_min_(-20).exp_()
        )
        scales = demand
        for _ in range(SINKHORN_STEPS):
            row_scales = supply / (scales[..., None, :] @ kernel.mT)[..., 0, :]
            scales = demand / (row_scales[..., None, :] @ kernel)[..., 0, :]
        u = (cosines + SMOOTHING * scales.log()[..., None, :]).amax(dim=-1)
        v = (cosines - u[..., None]).amax(dim=-2)
        return (supply * u).sum(dim=-1) + (demand * v).sum(dim=-1) + ROUNDING


def shares(relevance: Tensor) -> Tensor:
    weights = relevance.detach().double().clamp_min(0) + 1e-3
    return weights / weights.sum(dim=-1, keepdim=True)

"""Proto-CAT robust: whitened cosines, and for each query a measure of trust in each stream."""

from collections.abc import Mapping

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from protocat.methods.base import Batch, Episodes, Method, Sizes, TrainingSet, unit

RANK = 256  # of the directions that are kept


class Stream(nn.Module):
    def __init__(self, sizes: Sizes, without: frozenset[str]) -> None:
        super().__init__()
        self.without, rank = without, min(sizes.dim, RANK)
        self.centre = nn.Buffer(torch.zeros(sizes.frames, rank))
        self.axes = nn.Buffer(torch.zeros(sizes.dim, rank))
        self.variances = nn.Buffer(torch.ones(rank))
        self.base = nn.Buffer(torch.zeros(sizes.base, sizes.frames, rank))
        self.whitening = nn.Parameter(torch.tensor([0.5, -2.0]))
        self.frame_weights = nn.Parameter(torch.zeros(sizes.frames, 1))
        self.lift = nn.Parameter(torch.zeros(2, 2))
        self.trust = nn.Sequential(nn.Linear(3, 8), nn.Tanh(), nn.Linear(8, 2))

    def start(self, training: TrainingSet) -> None:
        means = training.means
        residuals = ((x - means[labels]).flatten(0, 1) for x, labels in training)
        within = sum(x.T @ x for x in residuals) / (len(training.labels) * means.shape[1])
        spread = (means - means.mean(dim=0)).flatten(0, 1)
        kept = torch.linalg.eigh((within + spread.T @ spread / len(spread)).double())[1][
            :, -len(self.variances) :
        ]
        variances, turn = torch.linalg.eigh(kept.T @ within.double() @ kept)
        self.axes.copy_(kept @ turn)
        self.variances.copy_(variances.clamp_min(0) / variances.mean())
        self.centre.copy_(means.mean(dim=0).cpu() @ self.axes)
        self.base.copy_(means.cpu() @ self.axes - self.centre)


class ProtoCATRobust(Method):
    role = "test"

    def __init__(self, streams, sizes, temperature=1.0):
        super().__init__()
        self.streams = nn.ModuleDict({s: Stream(sizes, frozenset()) for s in streams})

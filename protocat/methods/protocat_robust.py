"""Proto-CAT robust: whitened cosines at two depths, and a measure of trust in each stream.

Each stream compares a query with the prototypes twice: as it was observed, and as a linear
denoiser restores it. A gate weighs the two by how much the query resembles clean training clips,
and a guard mutes the stream under a stationary noise. The streams' logits are then added.

Statistics come from training clips in closed form. The few learnt weights are fitted on
validation episodes. A summary is [G, r], flattened: G segments of time in r directions.
"""

from collections.abc import Mapping, Sequence
from itertools import chain

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from protocat.methods.base import (
    Batch,
    Episodes,
    Method,
    Sizes,
    TrainingSet,
    cross_entropy,
    mean,
    unit,
)
from protocat.methods.linear import linear

SEGMENTS, RANK, SIGNS = 7, 256, 5
SCALE, SHARPNESS = 30.0, 10.0  # of cosines, as logits and as attention
USUAL_SHARE = 0.985  # of clean validation clips, which lie at least the margin below the limit
GUARD_MARGIN, GUARD_WIDTH = 0.2, 0.05
OWN_LOSS_WEIGHT = 0.5  # of each stream's loss, beside that of their sum
PRIOR = 1.5  # log odds of a new word over a base word, before any evidence


def moments(left: Tensor, right: Tensor) -> Tensor:
    """[..., m] and [..., n] -> the sum of their outer products, [m, n]."""
    return linear(left.flatten(0, -2).T, right.flatten(0, -2).T)


def shrunk(covariance: Tensor, share: float) -> Tensor:
    identity = torch.eye(len(covariance)).to(covariance)
    return covariance + (share * covariance.diag().mean() + 1e-12) * identity


def inverse_root(covariance: Tensor) -> Tensor:
    """The symmetric one, which leaves each segment in its place."""
    variances, axes = torch.linalg.eigh(covariance)
    return axes / variances.sqrt() @ axes.T


def with_one(summary: Tensor) -> Tensor:
    return F.pad(summary, (0, 1), value=1)


def depths(front: int, dim: int) -> list[slice]:
    """The columns of the front end's features, if there are any, and of the back end's."""
    back_end = slice(front, front + dim)
    return [slice(0, front), back_end] if front else [back_end]


class View(nn.Module):
    """One depth of an encoder, which is the `columns` of each embedding."""

    def __init__(self, sizes: Sizes, columns: slice) -> None:
        super().__init__()
        self.columns, dim = columns, columns.stop - columns.start
        self.rank = rank = min(dim, RANK)
        self.pool = nn.Buffer(F.adaptive_avg_pool1d(torch.eye(sizes.frames), SEGMENTS).T)
        self.whitener = nn.Buffer(torch.zeros(dim, rank))
        self.centre = nn.Buffer(torch.zeros(SEGMENTS, rank))
        self.across_time = nn.Buffer(torch.eye(SEGMENTS * rank))
        self.base = nn.Buffer(torch.zeros(sizes.base, SEGMENTS, rank))
        self.restorer = nn.Buffer(torch.zeros(SEGMENTS * rank, SEGMENTS * rank + 1))
        self.emphasis = nn.Parameter(torch.zeros(SEGMENTS, 1))
        self.novelty = nn.Parameter(torch.zeros(2, 2))
        self.repulsion = nn.Parameter(torch.zeros(()))

    def frames(self, clips: Tensor) -> Tensor:
        return linear(clips[..., self.columns], self.whitener.T) - self.centre.mean(dim=0)

    def summary(self, clips: Tensor) -> Tensor:
        """[..., T, d] -> [..., G * r], in which a base word's mean is about 1 long."""
        segments = linear(self.pool @ clips[..., self.columns], self.whitener.T) - self.centre
        return linear(segments.flatten(-2), self.across_time)

    def summaries(self, clips: TrainingSet) -> Tensor:
        return torch.cat([self.summary(chunk) for chunk, _ in clips])

    def whitening(self, covariance: Tensor, shrinkage: float) -> Tensor:
        return inverse_root(shrunk(covariance, shrinkage))

    def fit_whitening(self, training: TrainingSet) -> None:
        """What varies within a word counts for less: in each segment, and then across them."""
        means = self.pool @ training.means[..., self.columns]
        within = means.new_zeros(len(self.whitener), len(self.whitener))
        for clips, labels in training:
            residuals = self.pool @ clips[..., self.columns] - means[labels]
            within += moments(residuals, residuals) / (len(training.labels) * SEGMENTS)
        spread = (means - means.mean(dim=0)).flatten(0, 1)
        axes = torch.linalg.eigh(within + spread.T.cov())[1][:, -RANK:]
        axes = axes @ self.whitening(axes.T @ within @ axes, 0.3)
        self.whitener.copy_(axes)
        self.centre.copy_(means.mean(dim=0) @ axes)
        residuals = self.summaries(training) - self.summary(training.means)[training.labels]
        self.across_time.copy_(self.whitening(moments(residuals, residuals), 0.5))
        self.across_time.div_(self.summary(training.means).norm(dim=1).mean())
        self.base.copy_(self.summary(training.means).view_as(self.base))

    def fit_restorer(self, training: TrainingSet) -> None:
        """A ridge regression from corrupted clips to clean ones."""
        clean = self.summaries(training)
        versions = map(with_one, chain([clean], map(self.summaries, training.corrupted)))
        own, crossed = zip(*((moments(x, x), moments(x, clean)) for x in versions), strict=True)
        ridge = shrunk(torch.stack(own).sum(dim=0), 0.005)
        self.restorer.copy_(torch.linalg.solve(ridge, torch.stack(crossed).sum(dim=0)).T)

    def read(self, clips: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The observed summary, the restored one, and signs [..., SIGNS] of their quality."""
        observed, base = self.summary(clips), self.base.flatten(1)
        restored = linear(with_one(observed), self.restorer)
        nearest = torch.cdist(observed, base, compute_mode="use_mm_for_euclid_dist").amin(dim=-1)
        lengths = [nearest, *(x.norm(dim=-1) for x in (observed, observed - restored, restored))]
        cosine = (unit(observed) @ unit(base).T).amax(dim=-1)
        signs = torch.stack([cosine, *(length.add(1e-3).log() for length in lengths)], dim=-1)
        return observed, restored, signs

    def forward(
        self, episodes: Episodes, observed: Tensor, restored: Tensor, gate: Tensor
    ) -> Tensor:
        """Cosines [E, Q, classes]. `gate` [E, Q, 3] weighs the two readings and lifts new words."""
        observed_weight, restored_weight, lift = gate.split(1, dim=-1)
        observed_weight, restored_weight = observed_weight.sigmoid(), restored_weight.sigmoid()
        emphasis = self.emphasis.exp().expand_as(self.centre).flatten()
        emphasis = emphasis / emphasis.square().mean().sqrt()
        # The restored reading keeps its length, which shrinks as the restorer grows unsure.
        query = observed_weight * unit(observed * emphasis) + restored_weight * restored * emphasis
        base = unit(self.base.flatten(1) * emphasis)
        novel = unit(self.summary(episodes.prototypes) * emphasis)
        base_cosines = query @ base.T
        # A new word moves away from the base words that it resembles.
        rivals = base_cosines @ (SHARPNESS * novel @ base.T).softmax(dim=-1).mT
        # A prototype of few clips is noisy, so its cosines run low.
        shots = episodes.membership.sum(dim=1)
        gain, bias = 0.3 * self.novelty @ torch.stack([torch.ones_like(shots), 1 / shots])
        novel_cosines = query @ novel.mT * (1 + gain) - 0.3 * self.repulsion * rivals
        offset = (observed_weight + restored_weight) * (bias + 0.2 * lift)
        return torch.cat([base_cosines, novel_cosines + offset], dim=-1)


class Guard(nn.Module):
    """Mutes a stream under a noise that the gate never met. It takes frames [..., T, r]."""

    def __init__(self, rank: int) -> None:
        super().__init__()
        self.strangeness = nn.Buffer(torch.zeros(2, rank, rank))  # whitens means and differences
        self.limit = nn.Buffer(torch.zeros(()))

    def mean_and_differences(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        """A clip's mean [..., 1, r], and its differences from frame to frame around the word."""
        if frames.shape[-2] == 1:  # an encoder that pools all of time leaves nothing to guard by
            return frames, frames
        margin = frames.shape[-2] // 4
        steps = frames[..., margin : frames.shape[-2] - margin, :].diff(dim=-2)
        return frames.mean(dim=-2, keepdim=True), steps

    def stationary_noise(self, frames: Tensor) -> Tensor:
        """How much more of an outlier a clip's mean is than its differences, as a log ratio."""
        steady, changing = (
            (part @ root).square().sum(dim=-1).mean(dim=-1).add(1e-9).log()
            for part, root in zip(self.mean_and_differences(frames), self.strangeness, strict=True)
        )
        return steady - changing

    def fit(self, view: View, training: TrainingSet) -> None:
        """An outlier is far, by Mahalanobis distance, from all clean and corrupted clips."""
        totals, versions = torch.zeros_like(self.strangeness), [training, *training.corrupted]
        for clips, _ in chain.from_iterable(versions):
            parts = self.mean_and_differences(view.frames(clips))
            totals += torch.stack([moments(part, part) / part.shape[1] for part in parts])
        for root, total in zip(self.strangeness, totals.double(), strict=True):
            root.copy_(inverse_root(shrunk(total / len(versions) / len(training.labels), 1e-4)))
        clean = torch.cat(
            [self.stationary_noise(view.frames(x)) for x, _ in training.validation or training]
        )
        self.limit.copy_(clean.quantile(USUAL_SHARE) + GUARD_MARGIN)

    def forward(self, frames: Tensor) -> Tensor:
        """The share of the stream to keep, [..., 1]."""
        return torch.sigmoid((self.limit - self.stationary_noise(frames)) / GUARD_WIDTH)[..., None]


class Stream(nn.Module):
    """A view of each depth of one encoder, with the gate and the guard that they share."""

    def __init__(self, sizes: Sizes, front: int) -> None:
        super().__init__()
        views = [View(sizes, columns) for columns in depths(front, sizes.dim)]
        self.views: Sequence[View] = nn.ModuleList(views)  # type: ignore[assignment]
        self.guard, signs = Guard(views[0].rank), SIGNS * len(views)
        self.sign_mean, self.sign_unit = nn.Buffer(torch.zeros(signs)), nn.Buffer(torch.ones(signs))
        self.gate = nn.Linear(signs, 3 * len(views))
        nn.init.zeros_(self.gate.weight)
        self.gate.bias.data = torch.tensor([0.0, -2.0, 0.0] * len(views))

    def fit(self, training: TrainingSet) -> None:
        for view in self.views:
            view.fit_whitening(training)
            view.fit_restorer(training)
        self.guard.fit(self.views[0], training)
        signs = torch.cat([self.read(clips)[1] for clips, _ in training.validation or training])
        self.sign_mean.copy_(signs.mean(dim=0))
        self.sign_unit.copy_(2 * signs.std(dim=0) + 1e-3)

    def read(self, clips: Tensor) -> tuple[list[tuple[Tensor, Tensor]], Tensor]:
        observed, restored, signs = zip(*(view.read(clips) for view in self.views), strict=True)
        return list(zip(observed, restored, strict=True)), torch.cat(signs, dim=-1)

    def forward(self, episodes: Episodes) -> tuple[Tensor, Tensor]:
        """Evidence [E, Q, classes], and the share of it [E, Q, 1] that the guard has kept."""
        readings, signs = self.read(episodes.query)
        gates = self.gate((signs - self.sign_mean) / self.sign_unit)
        parts = zip(self.views, readings, gates.split(3, dim=-1), strict=True)
        logits = SCALE * mean([view(episodes, *reading, gate) for view, reading, gate in parts])
        kept = self.guard(self.views[0].frames(episodes.query))
        return kept * logits, kept


class ProtoCATRobust(Method):
    role = "test"
    pairwise = True

    def __init__(self, streams: tuple[str, ...], sizes: Sizes, temperature: float = 1.0) -> None:
        super().__init__()
        self.temperature = temperature
        self.streams: Mapping[str, Stream] = nn.ModuleDict(  # type: ignore[assignment]
            {name: Stream(sizes[name], sizes.fronts.get(name, 0)) for name in streams}
        )
        self.base, self.prior = sizes.base, nn.Buffer(torch.zeros(()))
        self.log_alone = nn.Parameter(torch.zeros(len(streams)))  # of scales for the own losses

    def start(self, training: Mapping[str, TrainingSet]) -> None:
        self.prior.fill_(PRIOR)
        for name, stream in self.streams.items():
            stream.to(training[name].means.device).fit(training[name])

    def evidence_and_prior(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """[streams, E, Q, classes] and [E, Q, classes]. Two streams must count the prior once."""
        outputs = [stream(batch[name]) for name, stream in self.streams.items()]
        evidence, kept = map(torch.stack, zip(*outputs, strict=True))
        is_new = torch.arange(evidence.shape[-1], device=evidence.device) >= self.base
        return evidence, self.prior * is_new * kept.amax(dim=0)

    def fused(self, evidence: Tensor, prior: Tensor) -> Tensor:
        return (evidence.sum(dim=0) + prior) / self.temperature

    def logits(self, batch: Batch, prepared: None) -> Tensor:
        return self.fused(*self.evidence_and_prior(batch))

    def loss(self, batch: Batch, targets: Tensor) -> Tensor:
        """Each stream must also stand alone, for when the other fails."""
        evidence, prior = self.evidence_and_prior(batch)
        scaled = (evidence + prior) * self.log_alone.exp().view(-1, 1, 1, 1)
        alone = sum(cross_entropy(own, targets) for own in scaled)
        together = cross_entropy(self.fused(evidence, prior), targets)
        # Zero and not left out, since every rank expects a gradient for `log_alone`.
        weight = OWN_LOSS_WEIGHT if len(evidence) > 1 else 0.0
        return together + weight * alone

"""Proto-CAT robust: whitened cosines, and for each query a measure of trust in each stream.

Statistics come from training clips in closed form. The few learnt weights are fitted on
validation episodes. A summary is [G, r]: G segments of time in r whitened directions.
"""

from collections.abc import Mapping, Sequence
from itertools import chain

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from protocat.methods.base import Batch, Episodes, Method, Sizes, TrainingSet, unit
from protocat.methods.linear import linear

SEGMENTS, RANK = 7, 256
SCALE = 30.0
USUAL_SHARE = 0.985  # of clean validation clips, which the guard lets through
GUARD_WIDTH = 0.05
DROPPED = (0.15, 0.075)  # how often audio and video go unheard in fitting
PARTS = ("whitening", "emphasis", "restorer", "gate", "guard")  # that `without` may name


def shrunk(moments: Tensor, share: float) -> Tensor:
    identity = torch.eye(len(moments)).to(moments)
    return moments + (share * moments.diag().mean() + 1e-12) * identity


def with_one(summary: Tensor) -> Tensor:
    return F.pad(summary.flatten(-2), (0, 1), value=1)


class Stream(nn.Module):
    def __init__(self, sizes: Sizes, without: Sequence[str]) -> None:
        super().__init__()
        self.uses, rank = {part: part not in without for part in PARTS}, min(sizes.dim, RANK)
        self.pool = nn.Buffer(F.adaptive_avg_pool1d(torch.eye(sizes.frames), SEGMENTS).T)
        self.whitener = nn.Buffer(torch.zeros(sizes.dim, rank))
        self.centre = nn.Buffer(torch.zeros(SEGMENTS, rank))
        self.base = nn.Buffer(torch.zeros(sizes.base, SEGMENTS, rank))
        self.restorer = nn.Buffer(torch.zeros(SEGMENTS * rank, SEGMENTS * rank + 1))
        self.strangeness = nn.Buffer(torch.zeros(2, rank, rank))
        self.limit = nn.Buffer(torch.zeros(()))
        self.emphasis = nn.Parameter(torch.zeros(SEGMENTS, 1))
        self.novelty = nn.Parameter(torch.zeros(2, 2))
        self.gate = nn.Linear(5, 3)

    def summary(self, clips: Tensor) -> Tensor:
        """[..., T, d] -> [..., G, r], in which a base word's mean is about 1 long."""
        return linear(self.pool @ clips, self.whitener.T) - self.centre

    def summaries(self, clips: TrainingSet) -> Tensor:
        return torch.cat([self.summary(chunk) for chunk, _ in clips])

    def steady_and_changing(self, clips: Tensor) -> tuple[Tensor, Tensor]:
        """A clip's mean [..., 1, r], and its steps from frame to frame around the word."""
        margin = clips.shape[-2] // 4
        steps = clips[..., margin : clips.shape[-2] - margin, :].diff(dim=-2)
        steady = clips.mean(dim=-2, keepdim=True) @ self.whitener - self.centre.mean(dim=0)
        return steady, linear(steps, self.whitener.T)

    def drone(self, clips: Tensor) -> Tensor:
        """How much stranger a clip's steady part is than its changes, as under a new noise."""
        steady, changing = (
            (part @ root).square().sum(dim=-1).mean(dim=-1).add(1e-9).log()
            for part, root in zip(self.steady_and_changing(clips), self.strangeness, strict=True)
        )
        return steady - changing

    def fit_whitening(self, training: TrainingSet) -> None:
        """Directions in which one word varies count for less, for new words as well."""
        means = self.pool @ training.means
        spread = means - means.mean(dim=0)
        within = means.new_zeros(len(self.whitener), len(self.whitener))
        for clips, labels in training:
            residuals = (self.pool @ clips - means[labels]).flatten(0, 1)
            within += residuals.T @ residuals / (len(training.labels) * SEGMENTS)
        axes = torch.linalg.eigh(within + spread.flatten(0, 1).T.cov())[1][:, -RANK:]
        if self.uses["whitening"]:
            variances, turn = torch.linalg.eigh(shrunk(axes.T @ within @ axes, 0.1))
            axes = axes @ turn / variances.sqrt()
        self.whitener.copy_(axes / (spread @ axes).flatten(1).norm(dim=1).mean())
        self.centre.copy_(means.mean(dim=0) @ self.whitener)
        self.base.copy_(self.summary(training.means))

    def fit_restorer(self, training: TrainingSet) -> None:
        """A ridge regression from corrupted clips to clean ones."""
        clean = self.summaries(training)
        heard = torch.cat([clean, *map(self.summaries, training.corrupted)])
        inputs, wanted = with_one(heard), clean.flatten(1).repeat(len(heard) // len(clean), 1)
        self.restorer.copy_(
            torch.linalg.solve(shrunk(inputs.T @ inputs, 0.005), inputs.T @ wanted).T
        )

    def fit_guard(self, training: TrainingSet) -> None:
        """Strange means far, by Mahalanobis distance, from all clean and corrupted clips."""
        moments, versions = torch.zeros_like(self.strangeness), [training, *training.corrupted]
        for clips, _ in chain.from_iterable(versions):
            for total, part in zip(moments, self.steady_and_changing(clips), strict=True):
                total += part.flatten(0, 1).T @ part.flatten(0, 1) / part.shape[1]
        for root, total in zip(
            self.strangeness, moments / len(versions) / len(training.labels), strict=True
        ):
            root.copy_(torch.linalg.cholesky(shrunk(total.double(), 1e-4).inverse()))
        usual = torch.cat([self.drone(clips) for clips, _ in training.validation or training])
        self.limit.copy_(usual.quantile(USUAL_SHARE))

    def trust(self, clips: Tensor, summary: Tensor, restored: Tensor) -> tuple[Tensor, ...]:
        """For each query: the weights of its two readings, and a lift for new words."""
        heard, base = summary.flatten(-2), self.base.flatten(-2)
        nearest = torch.cdist(heard, base, compute_mode="use_mm_for_euclid_dist").amin(dim=-1)
        lengths = [nearest, *(x.norm(dim=-1) for x in (heard, heard - restored, restored))]
        cosine = (unit(heard) @ unit(base).T).amax(dim=-1)
        signs = torch.stack([cosine, *(length.add(1e-3).log() for length in lengths)], dim=-1)
        as_heard, as_restored, lift = self.gate(signs * self.uses["gate"]).split(1, dim=-1)
        excess = (self.drone(clips) - self.limit) / GUARD_WIDTH * self.uses["guard"]
        guard = torch.sigmoid(-excess)[..., None]
        return (
            guard * as_heard.sigmoid(),
            guard * as_restored.sigmoid() * self.uses["restorer"],
            lift,
        )

    def forward(self, episodes: Episodes) -> Tensor:
        summary = self.summary(episodes.query)
        restored = linear(with_one(summary), self.restorer)
        as_heard, as_restored, lift = self.trust(episodes.query, summary, restored)
        emphasis = (self.emphasis * self.uses["emphasis"]).exp().expand_as(self.centre).flatten()
        emphasis = emphasis / emphasis.square().mean().sqrt()
        # The restored reading keeps its length, which shrinks as the restorer grows unsure.
        query = as_heard * unit(summary.flatten(-2) * emphasis) + as_restored * restored * emphasis
        prototypes = episodes.join(self.base, self.summary(episodes.prototypes)).flatten(-2)
        old, new = (query @ unit(prototypes * emphasis).mT).tensor_split([len(self.base)], dim=-1)
        # A prototype of few clips is noisy, so its cosines run low.
        shots = episodes.membership.sum(dim=1)
        gain, bias = 0.3 * self.novelty @ torch.stack([torch.ones_like(shots), 1 / shots])
        new = new * (1 + gain) + (as_heard + as_restored) * (bias + 0.2 * lift)
        return SCALE * torch.cat([old, new], dim=-1)


class ProtoCATRobust(Method):
    role = "test"

    def __init__(
        self,
        streams: tuple[str, ...],
        sizes: Sizes,
        temperature: float = 1.0,
        without: Sequence[str] = (),
    ) -> None:
        super().__init__()
        self.temperature = temperature
        self.streams: Mapping[str, Stream] = nn.ModuleDict(  # type: ignore[assignment]
            {name: Stream(sizes, without) for name in streams}
        )

    def start(self, training: Mapping[str, TrainingSet]) -> None:
        for name, stream in self.streams.items():
            stream.to(training[name].means.device).fit_whitening(training[name])
            stream.fit_restorer(training[name])
            stream.fit_guard(training[name])

    def logits(self, batch: Batch, prepared: None) -> Tensor:
        logits = torch.stack([stream(batch[name]) for name, stream in self.streams.items()])
        if self.training and len(logits) == 2:  # each stream must stand alone when the other fails
            dice = torch.rand_like(logits[0, ..., :1])
            logits = logits * torch.stack([dice > DROPPED[0], dice < 1 - DROPPED[1]])
        return logits.sum(dim=0) / self.temperature

"""What every method takes and gives.

Shapes: E episodes, B base and N novel words, S supports, Q queries, T frames, d dimensions.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from protocat.data.episodes import PADDING, Role

FEW_ROWS, WIDE = 8, 1024


@dataclass(frozen=True)
class Sizes:
    """Streams may differ in `frames` and `dim`: `sizes[stream]` has that stream's own."""

    base: int
    frames: int
    dim: int
    # By stream, the features that precede the `dim` for a method that reads both depths.
    fronts: Mapping[str, int] = field(default_factory=dict)
    by_stream: Mapping[str, tuple[int, int]] = field(default_factory=dict)  # frames and dim

    def __getitem__(self, stream: str) -> "Sizes":
        frames, dim = self.by_stream.get(stream, (self.frames, self.dim))
        return replace(self, frames=frames, dim=dim)

    @property
    def shape(self) -> tuple[int, int, int]:
        """Of a row for each base word."""
        return self.base, self.frames, self.dim


@dataclass(frozen=True)
class Episodes:
    """One stream of a batch of episodes."""

    support: Tensor  # [E, S, T, d]
    labels: Tensor  # [S] in 0..N-1; words may have different numbers of supports
    query: Tensor  # [E, Q, T, d]
    role: Role = "test"
    replaced: Tensor | None = None  # [E, N] base words that play new, in the generalised role
    ways: int | None = None  # N, if known; counting it would wait for a GPU

    @cached_property
    def membership(self) -> Tensor:
        """[N, S], one where a support belongs to a word."""
        words = torch.arange(self.ways or len(self.labels.bincount()), device=self.labels.device)
        return (words[:, None] == self.labels).to(self.support)

    def mean_by_word(self, values: Tensor) -> Tensor:
        """[E, S, ...] -> [E, N, ...]."""
        weights = self.membership / self.membership.sum(dim=1, keepdim=True)
        return (weights @ values.flatten(2)).unflatten(2, values.shape[2:])

    @cached_property
    def prototypes(self) -> Tensor:
        """The means of the supports (Eq. 3), [E, N, T, d]."""
        if self.ways == len(self.labels):  # the evaluator's, which come in order
            return self.support
        return self.mean_by_word(self.support)

    def join(self, base: Tensor, novel: Tensor) -> Tensor:
        """A row for each logit column (Eq. 5): [B, ...] and [E, N, ...] -> [E, classes, ...]."""
        if self.role == "novel":
            return novel
        base = base.expand(len(novel), *base.shape)
        if self.replaced is None:
            return torch.cat([base, novel], dim=1)
        episode = torch.arange(len(novel), device=novel.device)[:, None]
        return base.index_put((episode, self.replaced), novel)


Batch = Mapping[str, Episodes]  # by stream: "audio", "video" or both


@dataclass
class TrainingSet:
    """One stream of the base words' training clips, under the current encoder."""

    chunks: Callable[[], Iterator[Tensor]]  # of embeddings [clips, T, d], in the labels' order
    labels: Tensor
    classifier: Tensor | None = None  # [B, d], from pre-training
    corrupted: Sequence["TrainingSet"] = ()  # the same clips, under other conditions
    validation: "TrainingSet | None" = None

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        start = 0
        for embeddings in self.chunks():
            yield embeddings, self.labels[start : start + len(embeddings)].to(embeddings.device)
            start += len(embeddings)

    @cached_property
    def means(self) -> Tensor:
        """[B, T, d]."""
        counts = self.labels.bincount()
        total = sum(
            torch.einsum("cb,ctd->btd", F.one_hot(labels, len(counts)).to(embeddings), embeddings)
            for embeddings, labels in self
        )
        assert isinstance(total, Tensor)
        return total / counts.to(total)[:, None, None]


class Head(nn.Module):
    """A method for one stream. By default it holds the base words' means, and has no loss."""

    role: ClassVar[Role] = "novel"
    learns_base: ClassVar[bool] = False

    def __init__(self, sizes: Sizes, temperature: float = 1.0) -> None:
        """`temperature` multiplies the method's usual one; it is what tuning varies."""
        super().__init__()
        self.sizes, self.temperature = sizes, temperature
        base = torch.zeros(sizes.shape)
        self.base: Tensor = nn.Parameter(base) if self.learns_base else nn.Buffer(base)

    def start(self, training: TrainingSet) -> None:
        self.base.data.copy_(training.means)

    def prepare(self) -> Any:
        """Work that no episode affects. The evaluator does it once, and passes it back."""
        return None

    def forward(self, episodes: Episodes, prepared: Any) -> Tensor:
        """Logits [E, Q, classes]."""
        raise NotImplementedError

    def penalty(self, episodes: Episodes, targets: Tensor) -> Tensor | float:
        """An extra term of the training loss."""
        return 0.0


class Method(nn.Module):
    """Scores queries against base and novel words, from one stream or both."""

    role: Role = "generalised"  # of its training episodes
    draws_by_clips = False  # whether words with more clips are in more of them
    follows_encoder = False  # whether `start` must be repeated when the encoder changes

    def start(self, training: Mapping[str, TrainingSet]) -> None:
        """Take what is needed from the base words' training clips."""

    def for_ranking(self) -> "Method":
        """The same method, for callers that read only each query's best base and novel logit.

        Other logits may be too high, while staying below those two. That can save much work.
        """
        return self

    def prepare(self) -> Any:
        return None

    def logits(self, batch: Batch, prepared: Any) -> Tensor:
        raise NotImplementedError

    def forward(self, batch: Batch, prepared: Any = None) -> Tensor:
        """Logits [E, Q, classes]."""
        return self.logits(batch, self.prepare() if prepared is None else prepared)

    def loss(self, batch: Batch, targets: Tensor) -> Tensor:
        return cross_entropy(self(batch), targets)


class Fused(Method):
    """A head for each stream, with the logits averaged."""

    def __init__(self, heads: Mapping[str, Head]) -> None:
        super().__init__()
        self.heads: Mapping[str, Head] = nn.ModuleDict(heads)  # type: ignore[assignment]
        first = next(iter(heads.values()))
        self.role, self.follows_encoder = first.role, not first.learns_base

    @property
    def pairwise(self) -> bool:
        return all(map(is_pairwise, self.heads.values()))

    def start(self, training: Mapping[str, TrainingSet]) -> None:
        for stream, head in self.heads.items():
            head.start(training[stream])

    def prepare(self) -> dict[str, Any]:
        return {stream: head.prepare() for stream, head in self.heads.items()}

    def logits(self, batch: Batch, prepared: dict[str, Any]) -> Tensor:
        return mean([head(batch[name], prepared[name]) for name, head in self.heads.items()])

    def loss(self, batch: Batch, targets: Tensor) -> Tensor:
        penalty = sum(head.penalty(batch[name], targets) for name, head in self.heads.items())
        return super().loss(batch, targets) + penalty / len(self.heads)


def is_pairwise(scorer: Head | Method) -> bool:
    """Whether each logit depends only on its query and its word, and not on the other words.

    A class says so with `pairwise` in its own body, as a subclass may do what its parent does not.
    """
    return "pairwise" in vars(type(scorer)) and bool(scorer.pairwise)


def mean(tensors: list[Tensor]) -> Tensor:
    return tensors[0] if len(tensors) == 1 else torch.stack(tensors).mean(dim=0)


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """[E, Q, classes] and [E, Q] -> the mean over episodes of their mean over real queries."""
    losses = F.cross_entropy(
        logits.flatten(0, 1), targets.flatten(), ignore_index=PADDING, reduction="none"
    )
    return over_queries(losses.view_as(targets), targets)


def over_queries(losses: Tensor, targets: Tensor) -> Tensor:
    real = targets != PADDING
    return ((losses * real).sum(dim=1) / real.sum(dim=1)).mean()


def products(query: Tensor, rows: Tensor) -> Tensor:
    """The mean over frames of dot products: [E, Q, T, d] and [E, C, T, d] -> [E, Q, C]."""
    if query.is_cpu and rows.shape[-3] <= FEW_ROWS and rows.shape[-1] >= WIDE:
        # One product that is so long and thin takes a CPU far longer than one for each frame.
        return (rows.transpose(-3, -2) @ query.movedim(-3, -1)).mean(dim=-3).mT
    return (rows.flatten(-2) @ query.flatten(-2).mT).mT / query.shape[-2]  # the quicker way round


def distances(query: Tensor, rows: Tensor) -> Tensor:
    """The mean over frames of squared distances (Eq. 4), as one matrix product: [E, Q, C]."""
    own, theirs = (torch.linalg.vector_norm(x, dim=(-2, -1)).square() for x in (query, rows))
    return (own[..., None] + theirs[..., None, :]) / query.shape[-2] - 2 * products(query, rows)


def usual_tau(sizes: Sizes) -> float:
    """The paper's 64 at d = 2048. Distances grow with d."""
    return sizes.dim / 32


def unit(x: Tensor) -> Tensor:
    return F.normalize(x, dim=-1)

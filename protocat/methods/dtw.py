"""Dynamic time warping: a query belongs to the word whose takes it can be aligned with best.

Clips may be of any length, so a phrase keeps every one of its sounds. Each step of an embedding is
a direction, which says what is heard, and a last value, which says how much that step matters: an
encoder learns to give silence and noise no weight. Steps of zeros only pad a clip out.

There are no base words. The method learns to keep the logit of a wrong word below 0.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from protocat.data.episodes import PADDING
from protocat.methods.base import Batch, Episodes, Fused, Head, Sizes, cross_entropy, unit
from protocat.methods.linear import linear

LONGEST_STRIDE = 3  # steps that one clip may advance while the other takes one
SHARPNESS = 2.0  # of the cost, so that one wrong word in a phrase is not averaged away
TAKE_SHARPNESS = 8.0  # with which a word's best takes count for more than its others
SCALE = 40.0
NO_MATCH = -1e4
CELLS = 2**23  # of the cost table, at once


def lengths_and_weights(steps: Tensor) -> tuple[Tensor, Tensor]:
    """[..., d] -> the directions' lengths [...], and weights from 0 to 1. Padding has neither."""
    lengths = torch.linalg.vector_norm(steps[..., :-1], dim=-1)
    return lengths, steps[..., -1].sigmoid() * (lengths > 0)


def directions_and_weights(steps: Tensor) -> tuple[Tensor, Tensor]:
    """[..., d] -> unit vectors [..., d - 1], and their weights [...]."""
    return unit(steps[..., :-1]), lengths_and_weights(steps)[1]


def costs(queries: Tensor, takes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """[A, I, d] and [B, J, d] -> [I, J, A, B], with weights [I, A] and [J, B] that sum to 1.

    Padding matches nothing. The takes may be many, so they are read as they lie, and only twice.
    """
    (rows, row_weights), (lengths, column_weights) = (
        directions_and_weights(queries),
        lengths_and_weights(takes),
    )
    products = linear(takes, F.pad(-SHARPNESS * rows, (0, 1)).flatten(0, 1))
    products = products.unflatten(-1, rows.shape[:2]).permute(3, 1, 2, 0).contiguous()
    lengths = lengths.T.contiguous()[:, None]
    table = torch.addcdiv(SHARPNESS * (lengths == 0), products, lengths.clamp_min(1e-12))
    if not (is_real := rows.any(dim=-1)).all():
        table = table.where(is_real.T[:, None, :, None], SHARPNESS)
    shares = (w.T / w.sum(dim=1).clamp_min(1e-6) for w in (row_weights, column_weights))
    return table.exp_(), next(shares), next(shares).contiguous()


def cheapest_path(table: Tensor) -> Tensor:
    """The least sum of one cell from each row of [I, J, ...], never moving left.

    The path may start and end in any column, so it finds the rows' clip within the columns'.
    """
    with torch.no_grad():
        padded = F.pad(table, (0, 0) * (table.ndim - 2) + (LONGEST_STRIDE, 0), value=math.inf)
        totals = padded[:, LONGEST_STRIDE:].unbind()
        reach = padded.unfold(1, table.shape[1], 1).movedim(-1, 2)  # [I, strides, J, ...]
        for total, before in zip(totals[1:], reach, strict=False):
            total.add_(before.amin(dim=0))
    if not table.requires_grad:
        return totals[-1].amin(dim=0)
    # Walking back along the path is far cheaper than a gradient through every cell.
    strides = torch.arange(LONGEST_STRIDE + 1, device=table.device).view(
        -1, *[1] * (table.ndim - 2)
    )
    path = [totals[-1].min(dim=0, keepdim=True).indices]
    for total in reversed(totals[:-1]):
        choices = (path[-1] - strides).clamp_min(0)
        path.append(choices.gather(0, total.gather(0, choices).min(dim=0, keepdim=True).indices))
    return table.gather(1, torch.stack(path[::-1])).sum(dim=(0, 1))


def likeness(queries: Tensor, takes: Tensor) -> Tensor:
    """[Q, T, d] and [S, T', d] -> [Q, S], as a cosine. Each clip must be found in the other."""
    found = []
    for some in takes.split(max(CELLS // (queries[..., 0].numel() * takes.shape[1]), 1)):
        table, row_weights, column_weights = costs(queries, some)
        forwards = cheapest_path(table * row_weights[:, None, :, None])
        backwards = cheapest_path(table.transpose(0, 1) * column_weights[:, None, None])
        found.append(((forwards + backwards) / 2).log() / -SHARPNESS)
    return torch.cat(found, dim=1)


def likeness_of_halves(query: Tensor, takes: Tensor) -> Tensor:
    """[T, d] and [S, T', d] -> [2]: how well the query holds the takes' first and second half."""
    table, _, weights = costs(query[None], takes)
    passed = weights.cumsum(dim=0)
    first = passed.clamp_max(0.5) - (passed - weights).clamp_max(0.5)
    halves = 2 * torch.stack([first, weights - first], dim=1)  # [T', 2, S]
    found = cheapest_path(table.transpose(0, 1) * halves[:, None]).log() / -SHARPNESS
    return (TAKE_SHARPNESS * found).exp().mean(dim=-1).log() / TAKE_SHARPNESS


class Warping(Head):
    def __init__(self, sizes: Sizes, temperature: float = 1.0) -> None:
        super().__init__(sizes, temperature)
        del self.base
        self.log_scale = nn.Parameter(torch.zeros(()))
        self.bias = nn.Parameter(torch.zeros(()))

    def start(self, training: object) -> None:
        """Nothing is kept of the training words."""

    def forward(self, episodes: Episodes, prepared: None) -> Tensor:
        scores = torch.stack(list(map(likeness, episodes.query, episodes.support)))
        by_word = episodes.mean_by_word((TAKE_SHARPNESS * scores).exp().mT).mT
        logits = SCALE * self.log_scale.exp() * (by_word.log() / TAKE_SHARPNESS - 0.5) + self.bias
        base = 0 if episodes.role == "novel" else self.sizes.base
        return F.pad(logits / self.temperature, (base, 0), value=NO_MATCH)


class DTW(Fused):
    draws_by_clips = True  # or a few real words would be lost among many synthetic ones

    def __init__(self, streams: tuple[str, ...], sizes: Sizes, temperature: float = 1.0) -> None:
        super().__init__({stream: Warping(sizes[stream], temperature) for stream in streams})

    def loss(self, batch: Batch, targets: Tensor) -> Tensor:
        """Each query must choose its word, and must choose "unknown" once that word is removed."""
        logits = F.pad(self(batch), (0, 1))
        unknown = logits.shape[-1] - 1
        is_own = torch.arange(unknown + 1, device=targets.device) == targets[..., None]
        without_own = logits.masked_fill(is_own, NO_MATCH)
        unknowns = torch.where(targets == PADDING, PADDING, unknown)
        return cross_entropy(logits, targets) + cross_entropy(without_own, unknowns)

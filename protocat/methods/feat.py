"""FEAT (Ye et al., 2020): self-attention adapts a task's prototypes to one another.

One Transformer block moves each prototype in view of the others, and queries go to the nearest.
A second loss keeps the adapted clips of one word together.
"""

from typing import Any

import torch
from torch import Tensor

from protocat.methods.attention import Adapter
from protocat.methods.base import Episodes, Head, Sizes, cross_entropy, distances, usual_tau

CONTRAST_WEIGHT = 0.01


class FEAT(Head):
    def __init__(self, sizes: Sizes, temperature: float = 1.0) -> None:
        super().__init__(sizes, temperature)
        self.tau = usual_tau(sizes) * temperature
        self.attention = Adapter(sizes.dim, dropout=0.5, norm=True)

    def prepare(self) -> Any:
        # Training episodes have no base columns.
        base = self.base[:0] if self.training else self.base
        return self.attention.prepare(base, base)

    def forward(self, episodes: Episodes, prepared: Any) -> Tensor:
        novel = episodes.prototypes
        prototypes = self.attention.adapt(episodes, prepared, novel, novel)
        return distances(episodes.query, prototypes) / -self.tau

    def penalty(self, episodes: Episodes, targets: Tensor) -> Tensor:
        """Each clip should be nearest the centre of its own word's adapted clips."""
        ways = len(episodes.membership)
        by_word = [x.unflatten(1, (ways, -1)) for x in (episodes.support, episodes.query)]
        labels = [episodes.labels.expand(len(targets), -1), targets]
        sets = torch.cat(by_word, dim=2).flatten(0, 1)  # [E * N, clips, T, d]
        centres = self.attention(sets, self.attention.fold().project(sets, sets)).mean(dim=1)
        clips = torch.cat([episodes.support, episodes.query], dim=1)
        logits = distances(clips, centres.unflatten(0, (-1, ways))) / -self.tau
        return CONTRAST_WEIGHT * cross_entropy(logits, torch.cat(labels, dim=1))

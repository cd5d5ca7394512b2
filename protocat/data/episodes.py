"""Drawing episodes, as row numbers. Labels below `base` are base words; the rest are novel."""

from dataclasses import dataclass, fields
from typing import Literal

import numpy as np

from protocat.config import EpisodeShape

PADDING = -1  # the target of a query that only fills its episode out
# An episode is no wider than its largest word can fill, except that requests up to this many
# queries keep their width: the random numbers that a seed gives depend on it.
PADDED_QUERIES = 15
Role = Literal["novel", "generalised", "test"]


@dataclass(frozen=True)
class Draw:
    """E episodes of N ways, with S supports and Q queries each."""

    words: np.ndarray  # [E, N] labels of the words that are new
    support: np.ndarray  # [E, S] rows, word by word
    query: np.ndarray  # [E, Q] rows
    targets: np.ndarray  # [E, Q] logit columns, or PADDING

    def __len__(self) -> int:
        return len(self.words)

    def __getitem__(self, episodes: slice | np.ndarray) -> "Draw":
        return Draw(*(getattr(self, field.name)[episodes] for field in fields(self)))


class Sampler:
    """Draws from one part of a corpus, in one of three roles.

    - "test": novel words are new, and their columns follow those of the base words.
    - "generalised": base words play new, in their own columns, among all base words.
    - "novel": base words play new, and there are no other columns or queries.
    """

    def __init__(self, labels: np.ndarray, base: int, shape: EpisodeShape, role: Role) -> None:
        self.labels, self.base, self.shape, self.role = labels, base, shape, role
        self.order = np.argsort(labels, kind="stable")
        self.counts = np.bincount(labels)
        self.starts = np.cumsum(self.counts) - self.counts
        present = np.flatnonzero(self.counts)
        self.base_words = present[present < base]
        self.new_words = present[present >= base] if role == "test" else self.base_words
        supply = int(self.counts[self.new_words].max(initial=0)) - shape.shots
        self.queries = min(shape.queries, max(supply, PADDED_QUERIES))

    def draw(self, count: int, rng: np.random.Generator) -> Draw:
        """The first episodes are the same whatever the count."""
        return Draw(*map(np.stack, zip(*(self.episode(rng) for _ in range(count)), strict=True)))

    def episode(self, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        shots, queries = self.shape.shots, self.queries
        words = rng.permutation(self.new_words)[: self.shape.ways]
        rows = np.zeros((len(words), shots + queries), np.int64)
        real = np.arange(shots + queries) < self.counts[words, None]
        for way, word in enumerate(words):
            picks = rng.permutation(self.counts[word])[: shots + queries]
            rows[way, : len(picks)] = self.order[self.starts[word] + picks]
        support, query, real = rows[:, :shots].ravel(), rows[:, shots:].ravel(), real[:, shots:]
        ways = np.arange(len(words))
        columns = {"test": self.base + ways, "generalised": words, "novel": ways}[self.role]
        targets = np.where(real, columns[:, None], PADDING).ravel()
        if self.role == "novel" or not len(self.base_words):
            return words, support, query, targets
        # As many base queries, with the words drawn evenly whatever their numbers of clips.
        base_words = self.base_words[rng.integers(len(self.base_words), size=len(query))]
        base_rows = self.order[self.starts[base_words] + rng.integers(self.counts[base_words])]
        is_query = real.ravel() & (base_rows[:, None] != support).all(axis=1)
        targets = np.concatenate([targets, np.where(is_query, base_words, PADDING)])
        return words, support, np.concatenate([query, base_rows]), targets

"""Drawing episodes, as row numbers. Labels below `base` are base words; the rest are novel."""

from dataclasses import dataclass, fields
from typing import Literal

import numpy as np

from protocat.config import EpisodeShape, Pairing
from protocat.errors import InputError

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


class Words:
    """Some rows of a part, grouped by word."""

    def __init__(self, labels: np.ndarray, rows: np.ndarray) -> None:
        self.order = rows[np.argsort(labels[rows], kind="stable")]
        self.counts = np.bincount(labels[rows], minlength=labels.max() + 1)
        self.starts = np.cumsum(self.counts) - self.counts

    def shuffled(self, word: int, rng: np.random.Generator) -> np.ndarray:
        return self.order[self.starts[word] + rng.permutation(self.counts[word])]

    def evenly(self, count: int, base: int, rng: np.random.Generator) -> np.ndarray:
        """Rows of base words, with the words drawn evenly whatever their numbers of clips."""
        present = np.flatnonzero(self.counts[:base])
        words = present[rng.integers(len(present), size=count)]
        return self.order[self.starts[words] + rng.integers(self.counts[words])]


Chosen = tuple[np.ndarray, list[np.ndarray], Words]  # words, their rows, and the base queries' pool


class Sampler:
    """Draws from one part of a corpus, in one of three roles.

    - "test": novel words are new, and their columns follow those of the base words.
    - "generalised": base words play new, in their own columns, among all base words.
    - "novel": base words play new, and there are no other columns or queries.

    `speakers` [clips] numbers each clip's speaker from 0, where they are known. With `by_clips`,
    a word's chance to be new follows its number of clips.
    """

    def __init__(
        self,
        labels: np.ndarray,
        base: int,
        shape: EpisodeShape,
        role: Role,
        speakers: np.ndarray | None = None,
        by_clips: bool = False,
    ) -> None:
        self.by_clips = by_clips
        self.labels, self.base, self.shape, self.role = labels, base, shape, role
        self.speakers = np.zeros_like(labels) if speakers is None else speakers
        self.clips = Words(labels, np.arange(len(labels)))
        present = np.flatnonzero(self.clips.counts)
        self.new_words = present[present >= base] if role == "test" else present[present < base]
        self.ways = min(shape.ways, len(self.new_words))
        supply = int(self.clips.counts[self.new_words].max(initial=0)) - shape.shots
        self.queries = min(shape.queries, max(supply, PADDED_QUERIES))
        self.said = np.zeros((self.speakers.max() + 1, labels.max() + 1), int)  # [speakers, words]
        np.add.at(self.said, (self.speakers, labels), 1)
        self.pairing = self.choose_pairing()

    def choose_pairing(self) -> Pairing:
        """By default, supports and queries come from different people wherever they can."""
        wanted, said = self.shape.speakers, self.said[:, self.new_words]
        if wanted == "same" and not len(self.able_speakers()):
            raise InputError(
                f"no speaker has said {self.ways} new words {self.shape.shots + 1} times each, "
                "and a base word too, so supports and queries cannot come from the same person"
            )
        can_differ = (said.sum(axis=0) - said.max(axis=0) >= self.shape.shots).all()
        if wanted == "different" and not can_differ:
            raise InputError(
                f"a word lacks {self.shape.shots} clips by others than its commonest speaker, "
                "so supports and queries cannot come from different people"
            )
        return wanted or ("different" if can_differ else "any")

    def able_speakers(self) -> np.ndarray:
        """Those who can fill an episode alone."""
        words = (self.said[:, self.new_words] > self.shape.shots).sum(axis=1)
        says_base = self.said[:, : self.base].any(axis=1)
        return np.flatnonzero((words >= self.ways) & (says_base | ~says_base.any()))

    def from_anyone(self, rng: np.random.Generator) -> Chosen:
        if self.by_clips:
            counts = self.clips.counts[self.new_words]
            words = rng.choice(self.new_words, self.ways, replace=False, p=counts / counts.sum())
        else:
            words = rng.permutation(self.new_words)[: self.ways]
        return words, [self.clips.shuffled(word, rng) for word in words], self.clips

    def from_one_person(self, rng: np.random.Generator) -> Chosen:
        speaker = rng.choice(self.able_speakers())
        own = Words(self.labels, np.flatnonzero(self.speakers == speaker))
        words = self.new_words[own.counts[self.new_words] > self.shape.shots]
        words = rng.permutation(words)[: self.ways]
        return words, [own.shuffled(word, rng) for word in words], own

    def from_different_people(self, rng: np.random.Generator) -> Chosen:
        """As few people as can give all the supports, and everyone else the queries."""
        words, clips, _ = self.from_anyone(rng)
        turn = rng.permutation(len(self.said))[self.speakers]
        supports = [rows[turn[rows].argsort(kind="stable")[: self.shape.shots]] for rows in clips]
        is_stranger = ~np.isin(self.speakers, self.speakers[np.concatenate(supports)])
        chosen = []
        for support, rows in zip(supports, clips, strict=True):
            queries = rows[is_stranger[rows]]
            if not len(queries):  # all who say this word have taught one; any other of them will do
                queries = rows[~np.isin(self.speakers[rows], self.speakers[support])]
            chosen.append(np.concatenate([support, queries]))
        strangers = Words(self.labels, np.flatnonzero(is_stranger & (self.labels < self.base)))
        return words, chosen, strangers if len(strangers.order) else self.clips

    def draw(self, count: int, rng: np.random.Generator) -> Draw:
        """The first episodes are the same whatever the count."""
        return Draw(*map(np.stack, zip(*(self.episode(rng) for _ in range(count)), strict=True)))

    def episode(self, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        choose = {
            "any": self.from_anyone,
            "same": self.from_one_person,
            "different": self.from_different_people,
        }
        (words, clips, pool), shots = choose[self.pairing](rng), self.shape.shots
        rows = np.zeros((len(words), shots + self.queries), np.int64)
        real = np.zeros(rows.shape, bool)
        for way, own in enumerate(clips):
            rows[way, : len(own)], real[way, : len(own)] = own[: rows.shape[1]], True
        support, query, real = rows[:, :shots].ravel(), rows[:, shots:].ravel(), real[:, shots:]
        ways = np.arange(len(words))
        columns = {"test": self.base + ways, "generalised": words, "novel": ways}[self.role]
        targets = np.where(real, columns[:, None], PADDING).ravel()
        if self.role == "novel" or not self.clips.counts[: self.base].any():
            return words, support, query, targets
        base_rows = pool.evenly(len(query), self.base, rng)
        is_query = real.ravel() & (base_rows[:, None] != support).all(axis=1)
        targets = np.concatenate([targets, np.where(is_query, self.labels[base_rows], PADDING)])
        return words, support, np.concatenate([query, base_rows]), targets

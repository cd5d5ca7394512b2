"""The logits of takes against the other takes, kept so that one more take costs only its own."""

from collections.abc import Hashable
from dataclasses import dataclass, field

import torch
import torch.nn.functional as F
from torch import Tensor

from protocat.recognition.classifier import Scorer


@dataclass(frozen=True)
class Comparison:
    """For a model with no base words, whose logit depends on one query and one word alone."""

    queries: list[Hashable] = field(default_factory=list)  # by their embeddings' hashes
    words: list[Hashable] = field(default_factory=list)  # by those of their takes
    logits: Tensor = field(default_factory=lambda: torch.zeros(0, 0))

    def updated(self, scorer: Scorer, is_query: Tensor, kept: Tensor) -> "Comparison":
        """The takes in the mask `is_query`, against the words that the `kept` ones make up."""
        asked = is_query.nonzero()[:, 0]
        takes: dict[str, tuple[str, ...]] = dict.fromkeys(scorer.enrolled, ())
        for example, is_kept in zip(scorer.examples, kept.tolist(), strict=True):
            if is_kept:
                takes[example.word] += (example.embeddings.hash,)
        queries: list[Hashable] = [scorer.examples[row].embeddings.hash for row in asked.tolist()]
        words: list[Hashable] = list(takes.values())
        rows, columns = places_among(self.queries, queries), places_among(self.words, words)
        logits = F.pad(self.logits, (0, 1, 0, 1))[rows][:, columns]
        is_new_query, is_new_word = rows < 0, columns < 0
        if is_new_query.any():
            logits[is_new_query] = scorer.logits(scorer.takes(asked[is_new_query]), kept)
        if is_new_word.any() and not is_new_query.all():
            old_queries, new_takes = asked[~is_new_query], kept & is_new_word[scorer.labels]
            fresh = scorer.logits(scorer.takes(old_queries), new_takes)
            logits[~is_new_query[:, None] & is_new_word] = fresh.flatten()
        return Comparison(queries, words, logits)


def places_among(known: list[Hashable], wanted: list[Hashable]) -> Tensor:
    """Where each of the `wanted` is, or -1."""
    places = {key: place for place, key in enumerate(known)}
    return torch.tensor([places.get(key, -1) for key in wanted])

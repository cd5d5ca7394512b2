"""Judging each take as if it were a query: is it heard as its own word, as another, or as none?"""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import torch

from protocat.config import STREAMS
from protocat.recognition.bundle import Bundle
from protocat.recognition.classifier import Scorer, by_preference
from protocat.recognition.comparisons import Comparison
from protocat.recognition.vocabulary import Example, numbered

RIVAL = 0.3  # the probability of another word, from which two are confused
# The same for a word's only take, which has nothing of its own to be heard as. A base word is the
# likelier to win later, as it was learnt from many clips.
LONE_RIVAL, LONE_BASE_RIVAL = 0.9, 0.5
UNLIKE = 0.2  # the probability of its own word, below which a take is odd

Comparisons = dict[tuple[str, int], Comparison]  # by modality, and the place of the held-out takes


@dataclass(frozen=True)
class Finding:
    word: str
    take: int  # from 1
    file: str | None
    sounds_like: str | None  # None if it is only unlike the other takes of its word
    probability: float  # of that word, or else of its own

    def __str__(self) -> str:
        take = f"take {self.take} of {self.word!r}"
        if self.sounds_like is None:
            return f"{take} is unlike the others"
        return f"{take} sounds like {self.sounds_like!r} ({self.probability:.0%})"


def findings(
    bundle: Bundle, examples: list[Example], wanted: Collection[str], known: Comparisons
) -> list[Finding]:
    """For the takes with these ids, each in the best modality that it has. Updates `known`."""
    found: list[Finding] = []
    waiting = set(wanted)
    for modality in by_preference(bundle, STREAMS["audio-visual"]):
        if waiting and (scorer := Scorer(bundle, examples, modality)).examples:
            found += judged(scorer, waiting, numbered(examples), known)
            waiting -= {example.id for example in scorer.examples}
    return sorted(found, key=lambda finding: (finding.word, finding.take))


def judged(
    scorer: Scorer, wanted: set[str], numbers: dict[str, int], known: Comparisons
) -> Iterator[Finding]:
    """One take of each word is held out at a time."""
    words = list(dict.fromkeys(scorer.columns))
    is_wanted = torch.tensor([example.id in wanted for example in scorer.examples])
    is_lone = scorer.labels.bincount()[scorer.labels] == 1
    for place in scorer.places[is_wanted].unique().tolist():
        is_query = is_wanted & (scorer.places == place)
        rows, kept, key = is_query.nonzero()[:, 0], ~is_query | is_lone, (scorer.modality, place)
        if scorer.base:
            logits = scorer.logits(scorer.takes(rows), kept)
        else:
            known[key] = comparison = known.get(key, Comparison()).updated(scorer, is_query, kept)
            logits = comparison.logits
        scaled = scorer.scaled(logits, kept)
        scaled[is_lone[rows], len(scorer.base) + scorer.labels[rows[is_lone[rows]]]] = -math.inf
        for row, shares in zip(rows.tolist(), scorer.by_word(scaled, words), strict=True):
            example = scorer.examples[row]
            own = words.index(example.word)
            own_share, shares[own] = float(shares[own]), 0
            take = example.word, numbers[example.id], example.file
            rival = words[shares.argmax()]
            limit = RIVAL
            if is_lone[row]:
                limit = LONE_RIVAL if rival in scorer.enrolled else LONE_BASE_RIVAL
            if shares.max() >= limit:
                yield Finding(*take, rival, float(shares.max()))
            elif own_share < UNLIKE and not is_lone[row]:
                yield Finding(*take, None, own_share)

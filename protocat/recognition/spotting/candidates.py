"""A stretch of a stream that may be an enrolled word."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from protocat.recognition.classifier import Classifier

Streams = tuple[str, ...]
Classifiers = Callable[[Streams], Classifier | None]  # None if the streams can name no word

LONGER = 1.25  # times the length of a phrase, from which another may contain it
PRECISION = 1e-7  # of a probability


@dataclass(frozen=True)
class Candidate:
    word: str
    start: int  # frames
    end: int
    probability: float
    odds: float  # their logarithm, against all that is not enrolled
    classifier: Classifier

    @property
    def frames(self) -> int:
        return self.end - self.start

    @property
    def middle(self) -> float:
        return (self.start + self.end) / 2

    def overlap(self, other: "Candidate") -> int:
        return min(self.end, other.end) - max(self.start, other.start)


def candidate(
    classifier: Classifier,
    probabilities: np.ndarray,
    start: int,
    end: int,
    doubt: float | np.ndarray,
) -> Candidate:
    """The best enrolled word, from the classifier's `probabilities` [words].

    Those are for a clip that someone chose. Few stretches of a stream are a word, so the odds of
    anything else are raised, by `doubt` in their logarithm. It may differ by enrolled word.
    """
    enrolled = probabilities[-len(classifier.enrolled) :].astype(float)
    other = max(1 - enrolled.sum(), PRECISION)
    enrolled *= np.exp(-doubt)
    best = int(enrolled.argmax())
    share = float(enrolled[best]) + PRECISION**2
    probability = share / float(enrolled.sum() + other)
    return Candidate(
        classifier.enrolled[best], start, end, probability, math.log(share / other), classifier
    )

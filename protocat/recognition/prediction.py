"""What a recogniser answers."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Prediction:
    word: str  # "unknown" if the best word's probability is below the threshold
    probability: float  # of the best word
    top: list[tuple[str, float]]
    at: float  # seconds
    modality: str
    notes: list[str]


@dataclass(frozen=True)
class Hit(Prediction):
    start: float  # seconds
    end: float

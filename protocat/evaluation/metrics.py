"""Scores as the paper reports them, with intervals and a calibrated score beside them."""

from collections import Counter

import numpy as np

from protocat.data.episodes import PADDING
from protocat.evaluation.scoring import Outcome


def fit_bias(validation: Outcome) -> float:
    """The shift of the base logits that gives the best H-mean (calibrated stacking)."""
    margins = validation.margin[validation.draw.targets != PADDING]
    candidates = np.append(0.0, np.quantile(margins, np.linspace(0.01, 0.99, 99)))
    return float(max(candidates, key=lambda bias: validation.means(bias)["h_mean"]))


def per_episode(test: Outcome, bias: float) -> dict[str, np.ndarray]:
    return test.accuracies() | {"h_mean_calibrated": test.accuracies(bias)["h_mean"]}


def confusions(
    outcome: Outcome, labels: np.ndarray, most: int = 10
) -> list[tuple[int, int, float]]:
    """The commonest mistakes: the word said, the word heard, and the percent of its queries."""
    real = outcome.draw.targets != PADDING
    said, heard = labels[outcome.draw.query][real], outcome.predicted_words()[real]
    totals, wrong = np.bincount(said), said != heard
    pairs = Counter(zip(said[wrong].tolist(), heard[wrong].tolist(), strict=True))
    shares = [(a, b, float(100 * count / totals[a])) for (a, b), count in pairs.items()]
    return sorted(shares, key=lambda mistake: -mistake[2])[:most]

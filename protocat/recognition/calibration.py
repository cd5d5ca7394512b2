"""From logits to probabilities, and to "unknown". Everything is fitted on validation words."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from protocat.config import EpisodeShape
from protocat.data.episodes import PADDING, Draw
from protocat.evaluation.metrics import fit_bias
from protocat.evaluation.scoring import outcome_of

SHOTS = (1, 2, 3, 5)


@dataclass(frozen=True)
class Calibration:
    shots: Sequence[int]
    biases: Sequence[float]  # added to the logit of a new word that has so many clips
    temperature: float = 1.0
    threshold: float = 0.0

    def probabilities(self, logits: Tensor, shots: Sequence[int]) -> Tensor:
        """[..., classes], where the last columns are new words with these numbers of clips."""
        biases = torch.from_numpy(np.interp(shots, self.shots, self.biases)).to(logits)
        shifted = logits + F.pad(biases, (logits.shape[-1] - len(shots), 0))
        return (shifted / self.temperature).softmax(dim=-1)


def calibrate(
    draw: Callable[[EpisodeShape], Draw],
    logits: Callable[[Draw], Tensor],
    shape: EpisodeShape,
    most_shots: int,
) -> Calibration:
    """`draw` gives validation episodes of a shape, and `logits` [E, Q, classes] scores them."""
    shots = [count for count in SHOTS if count <= most_shots]
    draws = [draw(replace(shape, shots=count)) for count in shots]
    fitted = Calibration(shots, [fit_bias(outcome_of(logits(some), some)) for some in draws])

    # Two more words give queries but no supports, and so are unknown.
    wide = draw(replace(shape, ways=shape.ways + 2, shots=1))
    ways = max(wide.words.shape[1] - 2, 1)
    scores = logits(replace(wide, words=wide.words[:, :ways], support=wide.support[:, :ways]))
    real = wide.targets != PADDING
    scores, targets = scores[real], torch.from_numpy(wide.targets[real])
    known = targets < scores.shape[-1]

    # Laplace's limit on what so few clips can prove. Without it, a validation with no errors
    # drives every probability to 1, and no threshold can then tell an unknown word.
    surest = 1 - 1 / (len(np.unique(wide.query[real])) + 2)

    def misfit(temperature: float) -> tuple[float, float]:
        scaled = replace(fitted, temperature=temperature).probabilities(scores[known], [1] * ways)
        overconfidence = max(scaled.amax(dim=-1).mean().item() - surest, 0)
        return overconfidence, F.nll_loss(scaled.clamp_min(1e-9).log(), targets[known]).item()

    fitted = replace(fitted, temperature=float(min(np.geomspace(0.02, 50, 35), key=misfit)))
    confidence, guesses = fitted.probabilities(scores, [1] * ways).max(dim=-1)
    right, unknown = confidence[guesses == targets].numpy(), confidence[~known].numpy()
    if not len(right) or not len(unknown):
        return fitted
    candidates = np.quantile(right, np.linspace(0, 0.5, 51))
    best = max(candidates, key=lambda limit: np.mean(right >= limit) + np.mean(unknown < limit))
    return replace(fitted, threshold=float(best))

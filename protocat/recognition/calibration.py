"""From logits to probabilities, with a share for "unknown".

"Unknown" has a logit of its own, so the probabilities hold for any number of enrolled words. That
logit rises with the agreement of the user's takes: someone whose takes are much alike will say the
word much alike again, and a poorer match is then another word.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor


@dataclass(frozen=True)
class Unknown:
    """The logit of "unknown", on the method's own scale."""

    level: float
    base_slope: float = 0.0  # with the query's mean base logit
    agreement_slope: float = 0.0
    agreements: Sequence[float] = (0.0, 0.0)  # the range that counts, whose middle is neutral

    def logit(self, logits: Tensor, base: int, agreement: Any) -> Tensor:
        """[..., classes] -> [...]. The agreement is NaN where no word has several takes."""
        low, high = self.agreements
        above_usual = (torch.as_tensor(agreement).clamp(low, high) - (low + high) / 2).nan_to_num(0)
        background = self.base_slope * mean_base_logit(logits, base)
        return self.level + background + self.agreement_slope * above_usual


def mean_base_logit(logits: Tensor, base: int) -> Tensor:
    return logits[..., :base].sum(dim=-1) / max(base, 1)


@dataclass(frozen=True)
class Calibration:
    shots: Sequence[int]
    biases: Sequence[float]  # added to the logit of a new word that has so many clips
    temperature: float = 1.0
    threshold: float = 0.0
    unknown: Unknown | None = None  # without it, the threshold alone tells an unknown word

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> "Calibration":
        if values.get("unknown"):
            values = values | {"unknown": Unknown(**values["unknown"])}
        return cls(**values)

    def scaled(self, logits: Tensor, shots: Sequence[int], agreement: Any = math.nan) -> Tensor:
        """[..., classes] -> [..., classes + 1], ready for a softmax. The last is "unknown".

        The last classes are new words with these numbers of clips.
        """
        classes = logits.shape[-1]
        shares = [np.interp(shots, self.shots, row) for row in np.eye(len(self.shots))]
        biases = torch.as_tensor(self.biases) @ torch.tensor(np.array(shares)).float()
        words = (logits + F.pad(biases, (classes - len(shots), 0))) / self.temperature
        if self.unknown is None:
            return F.pad(words, (0, 1), value=-math.inf)
        unknown = self.unknown.logit(logits, classes - len(shots), agreement) / self.temperature
        # The more words there are, the less likely each is beforehand.
        return torch.cat([words, unknown[..., None] + math.log(classes)], dim=-1)


def agreement_of(logits: Tensor, words: Tensor) -> Tensor:
    """How well takes match the first take of their word: [..., takes, new words] -> [...]."""
    if not len(words):
        return torch.full(logits.shape[:-2], math.nan)
    return logits[..., torch.arange(len(words)), words].quantile(0.5, dim=-1)

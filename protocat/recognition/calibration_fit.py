"""Fitting a calibration on episodes of validation words."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from protocat.data.episodes import PADDING, Draw
from protocat.recognition.calibration import Calibration, Unknown, agreement_of, mean_base_logit

SHOTS = (1, 2, 3, 5)
LEFT_OUT = 2  # words of an episode that are not enrolled, and so are unknown
USUAL_THRESHOLD, MOST_REJECTED = 0.5, 0.2
ONE_TAKE_ALLOWANCE, AGREEMENT_ALLOWANCE = 1.3, 1.2  # log odds
USUAL_AGREEMENT = (0.1, 0.9)  # quantiles, beyond which validation says too little


@dataclass(frozen=True)
class Trial:
    """The Q queries of episodes of one shape, some of them of words that are not enrolled."""

    shots: int
    ways: int
    logits: Tensor  # [Q, classes]
    agreement: Tensor  # [Q]
    targets: Tensor  # [Q] columns, where the one after the last is "unknown"
    clips: np.ndarray  # [Q] rows

    @property
    def kinds(self) -> Tensor:
        """[Q]: 0 for a base word, 1 for a new word and 2 for an unknown one."""
        classes = self.logits.shape[-1]
        return (self.targets >= classes - self.ways).long() + (self.targets == classes).long()

    @property
    def lead(self) -> Tensor:
        """[Q]: of the best logit over the mean base logit."""
        base = self.logits.shape[-1] - self.ways
        return self.logits.amax(dim=-1) - mean_base_logit(self.logits, base)

    def scaled(self, calibration: Calibration) -> Tensor:
        return calibration.scaled(self.logits, [self.shots] * self.ways, self.agreement)

    def loss(self, calibration: Calibration, smoothing: float) -> Tensor:
        scaled = self.scaled(calibration)
        if calibration.unknown is None:
            scaled = scaled[:, :-1]
        losses = F.cross_entropy(scaled, self.targets, reduction="none", label_smoothing=smoothing)
        weights = 1 / self.kinds.bincount()[self.kinds]
        return (losses * weights).sum() / weights.sum()


def trial_of(draw: Draw, logits: Callable[[Draw], Tensor], has_base: bool) -> Trial:
    """`logits` scores episodes, as [E, Q, classes]."""
    drawn = draw.words.shape[1]
    shots, ways = draw.support.shape[1] // drawn, max(drawn - LEFT_OUT, 1)
    takes = draw.support.reshape(len(draw), drawn, shots)[:, :ways]
    enrolled = replace(draw, words=draw.words[:, :ways], support=takes.reshape(len(draw), -1))
    scores, targets = logits(enrolled), torch.from_numpy(draw.targets)
    classes, is_real = scores.shape[-1], draw.targets != PADDING
    if has_base:
        targets = targets.clamp_max(classes)
    else:
        scores, targets = scores[..., -ways:], targets - (classes - ways)
        targets = targets.where((targets >= 0) & (targets < ways), ways)
    agreement = torch.full((len(draw),), math.nan)
    if shots > 1:
        later = takes[..., 1:].reshape(len(draw), -1)
        among_takes = logits(replace(enrolled, support=takes[..., 0], query=later))[..., -ways:]
        agreement = agreement_of(among_takes, torch.arange(ways).repeat_interleave(shots - 1))
    agreement = agreement[:, None].expand(targets.shape)
    return Trial(
        shots, ways, scores[is_real], agreement[is_real], targets[is_real], draw.query[is_real]
    )


def calibrate(trials: list[Trial]) -> Calibration:
    """By maximum likelihood, with base, new and unknown words equally common.

    Few clips prove little. So the fit is drawn towards no bias, and is never surer than
    Laplace's rule allows for their number.
    """
    shots = sorted({trial.shots for trial in trials})
    clips = len(np.unique(np.concatenate([trial.clips for trial in trials])))
    # Parameters are in units of the logits' spread, which methods differ in a thousandfold.
    spread = float(torch.cat([trial.logits.flatten() for trial in trials]).std()) + 1e-9
    lead = float(torch.cat([trial.lead for trial in trials]).mean())
    agreements = torch.cat([trial.agreement for trial in trials])
    usual = agreements.nanquantile(torch.tensor(USUAL_AGREEMENT)).nan_to_num(0).tolist()
    has_unknown = any((trial.kinds == 2).any() for trial in trials)
    free = torch.zeros(4 + len(shots), requires_grad=True)

    def calibration(plain: Callable[[Tensor], Any]) -> Calibration:
        log_temperature, level, base_slope, agreement_slope = free[:4]
        slopes = plain(1 + base_slope), plain(agreement_slope)
        unknown = Unknown(plain(lead + spread * level), *slopes, usual) if has_unknown else None
        temperature = plain(spread / 4 * log_temperature.exp())
        return Calibration(shots, plain(spread * free[4:]), temperature, unknown=unknown)

    def misfit() -> Tensor:
        candidate, free.grad = calibration(lambda value: value), None
        losses = [trial.loss(candidate, smoothing=1 / (clips + 2)) for trial in trials]
        total = torch.stack(losses).mean() + free.square().sum() / clips
        total.backward()
        return total

    torch.optim.LBFGS([free], max_iter=200, line_search_fn="strong_wolfe").step(misfit)
    fitted = calibration(Tensor.tolist)
    return replace(fitted, threshold=threshold_for(fitted, trials))


def threshold_for(calibration: Calibration, trials: list[Trial]) -> float:
    """More likely than not, unless the model is so unsure that this would often reject it."""
    right = [torch.zeros(0)]
    for trial in trials:
        confidence, guesses = trial.scaled(calibration).softmax(dim=-1)[:, :-1].max(dim=-1)
        right.append(confidence[guesses == trial.targets])
    if not len(confidences := torch.cat(right)):
        return 0.0
    return min(float(confidences.quantile(MOST_REJECTED)), USUAL_THRESHOLD)


def for_any_voice(fitted: Calibration) -> Calibration:
    """Allow for users who differ from the starter's validation speakers, who share one accent.

    A stranger's one take matches less well than theirs do, and a user's own other words are often
    nearer misses. Both allowances were chosen on the validation speakers of Speech Commands.
    """
    if (unknown := fitted.unknown) is None:
        return fitted
    low, high = unknown.agreements
    first, *others = fitted.biases
    steeper = AGREEMENT_ALLOWANCE * fitted.temperature / ((high - low) / 2) if high > low else 0
    return replace(
        fitted,
        biases=[first + ONE_TAKE_ALLOWANCE * fitted.temperature, *others],
        unknown=replace(unknown, agreement_slope=unknown.agreement_slope + steeper),
    )

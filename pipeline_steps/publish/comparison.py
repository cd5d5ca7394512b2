"""Two experiments side by side: the second's scores minus the first's, with intervals."""

from collections.abc import Iterator

import numpy as np
from scipy.special import stdtrit

from pipeline_steps.publish.scores import Score, interval
from pipeline_steps.publish.tables import SYNTHETIC
from protocat.errors import InputError

NAMES = ("corpus", "method", "modality")
HEADINGS = {"h_mean": "H-mean", "h_mean_calibrated": "calibrated"}
PARTS = {"validation": "Validation: choose by these.", "test": "Test: report these."}
BY_EPISODE, BY_REPEAT, UNPAIRED = "paired over episodes", "paired over repeats", "unpaired"
MEANINGS = {
    BY_EPISODE: "both saw the same episodes.",
    BY_REPEAT: "each repeat has the same seed and split on both sides.",
    UNPAIRED: "the two saw other episodes or repeats, so the interval is Welch's.",
}
Pair = tuple[Score, Score]


def welch(first: np.ndarray, second: np.ndarray) -> float:
    """Half the width of the 95% interval of the difference of two independent means."""
    counts = np.array([len(first), len(second)])
    variances = np.array([first.var(ddof=1), second.var(ddof=1)]) / counts
    if not variances.any():
        return 0.0
    freedom = variances.sum() ** 2 / (variances**2 / (counts - 1)).sum()
    return float(stdtrit(freedom, 0.975) * np.sqrt(variances.sum()))


def pairing(pair: Pair, part: str) -> str:
    several = all(len(score.repeats) > 1 for score in pair)
    names = ("corpus", "seed", "split") if several else ("corpus", f"{part}_draw")
    first, second = ([[repeat[n] for n in names] for repeat in s.repeats] for s in pair)
    if first != second:
        return UNPAIRED
    return BY_REPEAT if several else BY_EPISODE


def gap(pair: Pair, part: str, measure: str) -> tuple[float, float, float]:
    """Both means, and half the width of the 95% interval of their difference."""
    a, b = (s.samples(measure) if part == "test" else s.validation_samples(measure) for s in pair)
    width = welch(a, b) if pairing(pair, part) == UNPAIRED else interval(b - a)
    return float(a.mean()), float(b.mean()), width


def matched(first: list[Score], second: list[Score]) -> list[Pair]:
    """Like rows are paired. Where each side has but one method, say, those two stand together."""
    names = [n for n in NAMES if any(len({s[n] for s in side}) > 1 for side in (first, second))]
    return [(a, b) for a in first for b in second if a.select(*names) == b.select(*names)]


def cells(pair: Pair, part: str) -> list[str]:
    row = [" / ".join(dict.fromkeys(score[name] for score in pair)) for name in NAMES]
    for measure in HEADINGS:
        a, b, width = gap(pair, part, measure)
        row += [f"{a:.2f}", f"{b:.2f}", f"{b - a:+.2f} ± {width:.2f}"]
    return [*row, pairing(pair, part)]


def aligned(rows: list[list[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for *row, last in rows:
        sides = (str.ljust if n < len(NAMES) else str.rjust for n in range(len(row)))
        yield "  ".join([*(f(c, w) for f, c, w in zip(sides, row, widths, strict=False)), last])


def comparison(first: list[Score], second: list[Score]) -> Iterator[str]:
    """Its lines. Validation comes first, so that choosing a setting is not tuning on test."""
    if not (pairs := matched(first, second)):
        raise InputError("the two settings have no corpus, method and modality in common")
    columns = (name for heading in HEADINGS.values() for name in (f"{heading} A", "B", "B - A"))
    header = [*NAMES, *columns, "interval"]
    for part, heading in PARTS.items():
        yield from ["", heading, *aligned([header, *(cells(pair, part) for pair in pairs)])]
    yield "\nPercent; ± is a 95% interval."
    for kind in dict.fromkeys(pairing(pair, part) for part in PARTS for pair in pairs):
        yield f"{kind.capitalize()}: {MEANINGS[kind]}"
    if any(len(score.repeats) == 1 for pair in pairs for score in pair):
        yield "One repeat hides the variance between seeds and class splits: `repeats=3` shows it."
    used = {id(score) for pair in pairs for score in pair}
    if alone := sum(id(score) not in used for score in first + second):
        yield f"{alone} rows are on one side only, and are left out."
    if any(score["synthetic"] for score in first + second):
        yield SYNTHETIC

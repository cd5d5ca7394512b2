"""Scores gathered from runs, over repeats, with their intervals."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.special import stdtrit

from pipeline_steps.store.manifest import Result

MEASURES = ("base", "novel", "h_mean", "h_mean_calibrated")
IDENTITY = ("corpus", "method", "modality", "condition", "ways", "shots")
MOST_LEADING = 4


def interval(values: np.ndarray) -> float:
    """Half the width of the 95% interval of the mean, by Student's t."""
    count = len(values)
    return float(stdtrit(count - 1, 0.975) * values.std(ddof=1) / np.sqrt(count))


@dataclass(frozen=True)
class Score:
    """One cell of a table: a method, modality and kind of episode, in each repeat."""

    repeats: list[dict[str, Any]]
    episodes: list[dict[str, np.ndarray]]
    runs: list[Result] = field(default_factory=list)

    def __getitem__(self, name: str) -> Any:
        if name in MEASURES:
            return float(np.mean([repeat[name] for repeat in self.repeats]))
        if name == "h_mean_ci95":
            return interval(self.samples("h_mean"))
        if name == "run":
            return ";".join(repeat["run"] for repeat in self.repeats)
        if name == "interval_over":
            return "repeats" if len(self.repeats) > 1 else "episodes"
        return self.repeats[0][name]

    def samples(self, measure: str) -> np.ndarray:
        """What an interval is taken over: the repeats if there are several, else the episodes."""
        if len(self.repeats) > 1:
            return np.array([repeat[measure] for repeat in self.repeats])
        return self.episodes[0][measure]

    def validation_samples(self, measure: str) -> np.ndarray:
        if len(self.repeats) > 1:
            return np.array([repeat["validation"][measure] for repeat in self.repeats])
        return self.table("validation.parquet")[measure].to_numpy()

    def table(self, name: str) -> pa.Table:
        """This cell's rows of a file in its runs, one repeat after another."""
        tables = []
        for run, repeat in zip(self.runs, self.repeats, strict=True):
            table = pq.ParquetFile(run.file(name)).read()
            tables.append(table.filter(table["case"].to_numpy() == repeat["case"]))
        return pa.concat_tables(tables)

    def validation(self, measure: str) -> float:
        return float(np.mean([repeat["validation"][measure] for repeat in self.repeats]))

    def select(self, *names: str) -> dict[str, Any]:
        return {name: self[name] for name in names}


def gather(runs: Iterable[Result]) -> list[Score]:
    """Runs with the same method and options are repeats of one another."""
    scores: dict[tuple[Any, ...], Score] = defaultdict(lambda: Score([], []))
    for run in runs:
        summary = run.json("scores.json")
        table = pq.ParquetFile(run.file("episodes.parquet")).read()
        columns = {name: table[name].to_numpy() for name in table.column_names}
        for number, case in enumerate(summary.pop("cases")):
            repeat = summary | case | {"run": run.name.removeprefix("results/runs/")}
            score = scores[(*(repeat[name] for name in IDENTITY), str(repeat["options"]))]
            score.repeats.append(repeat)
            score.runs.append(run)
            score.episodes.append({n: v[columns["case"] == number] for n, v in columns.items()})
    return list(scores.values())


def ranked(scores: list[Score], modality: str) -> list[str]:
    """The methods, best first on validation, so that test scores choose nothing."""
    some = [score for score in scores if score["modality"] == modality]
    return [s["method"] for s in sorted(some, key=lambda s: -s.validation("h_mean_calibrated"))]


def leading(methods: list[str]) -> list[str]:
    """Of ranked methods, those that figures bring out: the best few, and the paper's own."""
    return [name for n, name in enumerate(methods) if n < MOST_LEADING or name == "protocat"]


def spread(score: Score) -> dict[str, Any]:
    """Both kinds of interval, side by side."""
    several = len(score.repeats) > 1
    return score.select("corpus", "method", "modality", "h_mean") | {
        "repeats": len(score.repeats),
        "sd_over_repeats": float(score.samples("h_mean").std(ddof=1)) if several else None,
        "ci95_over_repeats": score["h_mean_ci95"] if several else None,
        "ci95_over_episodes": float(np.mean([interval(e["h_mean"]) for e in score.episodes])),
        "each_repeat": ";".join(f"{repeat['h_mean']:.2f}" for repeat in score.repeats),
    }


def differences(scores: list[Score]) -> list[dict[str, Any]]:
    """Each method minus each other, paired, since all saw the same episodes."""
    rows = []
    for first in scores:
        for second in scores:
            if first is second or first.select("corpus", "modality") != second.select(
                "corpus", "modality"
            ):
                continue
            row = first.select("corpus", "modality", "method") | {"minus": second["method"]}
            for measure in ("h_mean", "h_mean_calibrated"):
                gaps = first.samples(measure) - second.samples(measure)
                row |= {measure: float(gaps.mean()), f"{measure}_ci95": interval(gaps)}
            rows.append(row | first.select("interval_over"))
    return rows

"""Score one trained method on test episodes, which are the same for every method."""

import hashlib
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline_steps.evaluate.predictions import Predictions
from pipeline_steps.specs.evaluate import Case, Evaluate
from pipeline_steps.step import Step, run
from pipeline_steps.store.features import Features
from pipeline_steps.store.split import Split
from protocat.config import CONDITIONS, STREAMS, EpisodeShape
from protocat.data.embedding import Rows
from protocat.data.episodes import Draw
from protocat.evaluation.metrics import confusions, fit_bias, per_episode
from protocat.evaluation.scoring import Outcome, logits_of, outcome_of
from protocat.training.metatraining import embedded

Scores = dict[str, np.ndarray]  # [episodes] of each measure


class Source(Protocol):
    """What is scored: a run's `Features`, or their like for a model bundle."""

    @property
    def split(self) -> Split: ...

    @property
    def spec(self) -> Any:
        """It has the `seed` and the `modalities`."""

    def table(self, part: str, stream: str, condition: str, /) -> Rows: ...

    def trained(self, modality: str) -> Any:
        """It has the `encoders` that the tables have yet to go through, and the `head`."""


def draw_episodes(features: Source, part: str, shape: EpisodeShape, count: int) -> Draw:
    sampler = features.split.sampler(part, shape)
    return sampler.draw(count, np.random.default_rng([features.spec.seed, part == "test", 5]))


def means(scores: Scores) -> dict[str, float]:
    return {name: float(values.mean()) for name, values in scores.items()}


class Evaluation:
    """One modality. Each clip is embedded once, and each set of episodes scored once."""

    def __init__(
        self,
        step: Step,
        features: Source,
        draws: Callable[..., Draw],
        modality: str,
        files: ExitStack,
    ) -> None:
        self.step, self.features, self.modality, self.files = step, features, modality, files
        self.draws, self.model = draws, features.trained(modality)
        self.table, self.outcome = cache(self.embed), cache(self.score)

    def embed(self, part: str, stream: str, condition: str) -> Rows:
        source = {stream: self.features.table(part, stream, condition)}
        tables = embedded(self.model.encoders, source, self.step.work)
        return self.files.enter_context(tables)[stream]

    def score(self, part: str, shape: EpisodeShape, count: int, condition: str) -> Outcome:
        supports = {stream: self.table(part, stream, "clean") for stream in STREAMS[self.modality]}
        queries = dict(supports)
        if corrupted := CONDITIONS[condition].stream:
            queries[corrupted] = self.table(part, corrupted, condition)
        draw = self.draws(part, shape, count)
        return outcome_of(logits_of(self.model.head, draw, supports, queries, ranking=True), draw)

    def identity(self, part: str, outcome: Outcome) -> str:
        """Equal in two runs only if their episodes hold the same clips in the same roles."""
        draw, clips = outcome.draw, self.features.split.column(part, "id")
        content = hashlib.sha256("\n".join(clips).encode())
        for rows in (draw.support, draw.query, draw.targets):
            content.update(rows.tobytes())
        return content.hexdigest()[:12]

    def validate(self, case: Case) -> tuple[dict[str, Any], Scores]:
        """The bias that validation episodes choose, and their scores."""
        validation = self.outcome("val", case.shape, self.step.spec.calibration_episodes, "clean")
        scores = per_episode(validation, bias := fit_bias(validation))
        about = {"bias": bias, "validation": means(scores)}
        return about | {"validation_draw": self.identity("val", validation)}, scores

    def test(self, case: Case) -> Outcome:
        is_touched = CONDITIONS[case.condition].stream in STREAMS[self.modality]
        condition = case.condition if is_touched else "clean"
        return self.outcome("test", case.shape, case.episodes, condition)

    def measure(self, case: Case, bias: float) -> Scores:
        return per_episode(self.test(case), bias)

    def describe(self, case: Case) -> dict[str, Any]:
        split, test = self.features.split, self.test(case)
        has_several = split.speakers("test").any()
        return vars(case.shape) | {
            "speakers": split.sampler("test", case.shape).pairing if has_several else None,
            "modality": self.modality,
            "condition": case.condition,
            "episodes": case.episodes,
            "test_draw": self.identity("test", test),
            "confusions": [
                (split.words[said], split.words[taken_for], share)
                for said, taken_for, share in confusions(test, split.labels("test"))
            ],
        }


def write_episodes(step: Step, name: str, cases: list[Scores]) -> None:
    tables = [
        pa.table({"case": np.full(len(scores["novel"]), number)} | scores)
        for number, scores in enumerate(cases)
        if scores
    ]
    if tables:
        pq.write_table(pa.concat_tables(tables), step.out / name)


def write_run(
    step: Step, features: Source, facts: dict[str, Any], kind: type[Evaluation] = Evaluation
) -> None:
    """Score every case in every modality. `facts` say what was scored."""
    cases: list[dict[str, Any]] = []
    validations, tests = [], []
    draws = cache(partial(draw_episodes, features))  # the modalities share them
    with ExitStack() as outputs:
        predictions = Predictions(features.split, step.out, outputs)
        for modality in (name for name in STREAMS if name in features.spec.modalities):
            with ExitStack() as files:
                evaluation = kind(step, features, draws, modality, files)
                for case in step.spec.cases:
                    about, validation = evaluation.validate(case)
                    validations.append(validation)
                    tests.append(evaluation.measure(case, about["bias"]))
                    about |= evaluation.describe(case) | means(tests[-1])
                    cases.append({"case": len(cases)} | about)
                    predictions.add(cases[-1], evaluation.test(case))
    write_episodes(step, "validation.parquet", validations)
    write_episodes(step, "episodes.parquet", tests)
    corpus, split = features.split.shards.about, features.split.about
    summary = {name: corpus[name] for name in ("corpus", "title", "synthetic", "licensed")}
    summary |= {name: split[name] for name in ("split", "published", "overlap", "notes")}
    summary |= facts | {"seed": features.spec.seed, "skipped": len(split["skipped"])}
    step.write_json("scores.json", summary | {"cases": cases})


def evaluate(step: Step[Evaluate]) -> None:
    features = Features(step.inputs)
    facts = {name: getattr(features.spec, name) for name in ("method", "options", "trainable")}
    write_run(step, features, facts)


if __name__ == "__main__":
    run(evaluate)

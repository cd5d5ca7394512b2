"""Score one trained method on test episodes, which are the same for every method."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline_steps.specs.evaluate import Evaluate
from pipeline_steps.step import Step, run
from pipeline_steps.store.features import Features
from protocat.config import CONDITIONS, STREAMS, EpisodeShape
from protocat.data.embedding import Rows
from protocat.data.episodes import Draw
from protocat.evaluation.metrics import confusions, fit_bias, per_episode
from protocat.evaluation.scoring import Outcome, logits_of, outcome_of
from protocat.training.metatraining import embedded


def draw_episodes(features: Features, part: str, shape: EpisodeShape, count: int) -> Draw:
    sampler = features.split.sampler(part, shape)
    return sampler.draw(count, np.random.default_rng([features.spec.seed, part == "test", 5]))


def means(scores: dict[str, np.ndarray]) -> dict[str, float]:
    return {name: float(values.mean()) for name, values in scores.items()}


class Evaluation:
    """One modality. Each clip is embedded once, and each set of episodes scored once."""

    def __init__(
        self, step: Step[Evaluate], features: Features, modality: str, files: ExitStack
    ) -> None:
        self.step, self.features, self.modality, self.files = step, features, modality, files
        self.model = features.trained(modality)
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
        draw = draw_episodes(self.features, part, shape, count)
        return outcome_of(logits_of(self.model.head.for_ranking(), draw, supports, queries), draw)

    def cases(self) -> Iterator[tuple[dict[str, Any], dict[str, np.ndarray]]]:
        """For each kind of episode, what it is and its scores [episodes]."""
        split, spec = self.features.split, self.step.spec
        for case in spec.cases:
            validation = self.outcome("val", case.shape, spec.calibration_episodes, "clean")
            bias = fit_bias(validation)
            is_touched = CONDITIONS[case.condition].stream in STREAMS[self.modality]
            condition = case.condition if is_touched else "clean"
            test = self.outcome("test", case.shape, case.episodes, condition)
            about = vars(case.shape) | {
                "modality": self.modality,
                "condition": case.condition,
                "episodes": case.episodes,
                "bias": bias,
                "validation": means(per_episode(validation, bias)),
                "confusions": [
                    (split.words[said], split.words[taken_for], share)
                    for said, taken_for, share in confusions(test, split.labels("test"))
                ],
            }
            yield about, per_episode(test, bias)


def evaluate(step: Step[Evaluate]) -> None:
    features = Features(step.inputs)
    cases: list[dict[str, Any]] = []
    tables = []
    for modality in (name for name in STREAMS if name in features.spec.modalities):
        with ExitStack() as files:
            for about, scores in Evaluation(step, features, modality, files).cases():
                tables.append(pa.table({"case": np.full(about["episodes"], len(cases))} | scores))
                cases.append(about | means(scores))
    pq.write_table(pa.concat_tables(tables), step.out / "episodes.parquet")
    corpus, split = features.split.shards.about, features.split.about
    summary = {name: corpus[name] for name in ("corpus", "title", "synthetic")}
    summary |= {name: split[name] for name in ("split", "published", "overlap", "notes")}
    summary |= {n: getattr(features.spec, n) for n in ("method", "options", "trainable", "seed")}
    step.write_json("scores.json", summary | {"skipped": len(split["skipped"]), "cases": cases})


if __name__ == "__main__":
    run(evaluate)

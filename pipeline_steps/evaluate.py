"""Score one trained method on test episodes, which are the same for every method."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline_steps.features import Features
from pipeline_steps.step import Step, run
from protocat.config import CONDITIONS, STREAMS, EpisodeShape
from protocat.data.embedding import Rows
from protocat.data.episodes import Draw, Sampler
from protocat.evaluation.metrics import confusions, fit_bias, per_episode
from protocat.evaluation.scoring import Outcome, logits_of, outcome_of
from protocat.training.metatraining import embedded


def draw_episodes(features: Features, part: str, shape: EpisodeShape, count: int) -> Draw:
    sampler = Sampler(features.corpus.labels(part), features.corpus.base, shape, "test")
    return sampler.draw(
        count, np.random.default_rng([features.settings["seed"], part == "test", 5])
    )


class Evaluation:
    """One modality. Each clip is embedded once, and each set of episodes scored once."""

    def __init__(self, step: Step, features: Features, modality: str, files: ExitStack) -> None:
        self.step, self.features, self.modality, self.files = step, features, modality, files
        self.method, self.encoders = features.trained(modality)
        self.table, self.outcome = cache(self.embed), cache(self.score)

    def embed(self, part: str, stream: str, condition: str) -> Rows:
        source = {stream: self.features.table(part, stream, condition)}
        return self.files.enter_context(embedded(self.encoders, source, self.step.work))[stream]

    def score(self, part: str, shape: EpisodeShape, count: int, condition: str) -> Outcome:
        supports = {stream: self.table(part, stream, "clean") for stream in STREAMS[self.modality]}
        queries = dict(supports)
        if spoilt := CONDITIONS[condition].stream:
            queries[spoilt] = self.table(part, spoilt, condition)
        draw = draw_episodes(self.features, part, shape, count)
        return outcome_of(logits_of(self.method, draw, supports, queries), draw)

    def cases(self) -> Iterator[tuple[dict[str, Any], dict[str, np.ndarray]]]:
        corpus = self.features.corpus
        for case in self.step.settings["cases"]:
            shape, condition = EpisodeShape(**case["shape"]), case["condition"]
            validation = self.outcome(
                "val", shape, self.step.settings["calibration_episodes"], "clean"
            )
            bias = fit_bias(validation)
            touches = CONDITIONS[condition].stream in STREAMS[self.modality]
            test = self.outcome("test", shape, case["episodes"], condition if touches else "clean")
            mistakes = confusions(test, corpus.labels("test"))
            about = {
                "modality": self.modality,
                "condition": condition,
                "episodes": case["episodes"],
            }
            about |= vars(shape) | {"bias": bias, "validation": validation.means(bias)["h_mean"]}
            about["confusions"] = [
                (corpus.words[a], corpus.words[b], share) for a, b, share in mistakes
            ]
            yield about, per_episode(test, bias)


def evaluate(step: Step) -> None:
    trained = step.inputs["trained"].settings
    features = Features(step.inputs, trained)
    cases: list[dict[str, Any]] = []
    tables = []
    for modality in trained["modalities"]:
        with ExitStack() as files:
            for about, scores in Evaluation(step, features, modality, files).cases():
                tables.append(pa.table({"case": np.full(about["episodes"], len(cases))} | scores))
                cases.append(
                    about | {name: float(values.mean()) for name, values in scores.items()}
                )
    pq.write_table(pa.concat_tables(tables), step.out / "episodes.parquet")
    about = features.corpus.about
    summary = {
        name: about[name]
        for name in ("corpus", "title", "synthetic", "published", "overlap", "notes")
    }
    summary |= {name: trained[name] for name in ("method", "options", "trainable", "seed")}
    summary |= {"split": step.inputs["shards"].settings["split"], "skipped": len(about["skipped"])}
    step.write_json("scores.json", summary | {"cases": cases})


if __name__ == "__main__":
    run(evaluate)

"""`protocat-robust` without each of its parts, on validation words of three splits of GRID.

Run it after `preset=grid repeats=3`: python -m benchmarks.robust_ablation
"""

import numpy as np
import torch

from pipeline_steps.evaluate import draw_episodes
from pipeline_steps.experiment import FITTING_CONDITIONS, Experiment
from pipeline_steps.features import Features
from pipeline_steps.plan import Plan
from pipeline_steps.settings import load
from pipeline_steps.shard_reader import clips_under
from pipeline_steps.step import Result
from protocat.config import EpisodeShape, MetaRecipe
from protocat.data.embedding import Embeddings, encoded
from protocat.encoders.depths import BothDepths
from protocat.evaluation.scoring import logits_of, outcome_of
from protocat.methods.protocat_robust import PARTS, ProtoCATRobust
from protocat.training import Trainer
from protocat.training.noisy_fitting import NoisyFitting

BOTH = "audio-visual"
SHOWN = ("clean", "babble0", "babble-5", "covered-mouth", "late-audio")


def scores(experiment: Experiment) -> list[list[float]]:
    """H-means [variants, conditions]."""
    job = experiment.trained("protocat-robust")
    features = Features(
        {role: Result(source.folder) for role, source in job.inputs.items()}, job.settings
    )
    train, validation = (
        [features.part(part, BOTH, name) for name in ("clean", *FITTING_CONDITIONS)]
        for part in ("train", "val")
    )
    clean, recipe = validation[0].streams, MetaRecipe(**job.settings["recipe"])
    hiss = encoded(
        BothDepths(features.encoder("audio")),
        clips_under(features.corpus, "val", "audio", "white0"),
    )
    queries = [features.part("val", BOTH, name).streams for name in SHOWN]
    queries.append({**clean, "audio": Embeddings(torch.cat(list(hiss)))})
    draw, rows = draw_episodes(features, "val", EpisodeShape(5, 1, 8), 200), []
    for without in [(), *zip(PARTS)]:
        torch.manual_seed(experiment.seed)
        method = ProtoCATRobust(tuple(clean), features.sizes(BOTH), without=without)
        task = NoisyFitting(method, train, validation, recipe, experiment.seed)
        method.start(task.training_sets({}))
        Trainer(task, recipe, experiment.seed).fit()
        rows.append(
            [
                outcome_of(logits_of(method, draw, clean, some), draw).means()["h_mean"]
                for some in queries
            ]
        )
    return rows


if __name__ == "__main__":
    torch.set_num_threads(1)
    means = np.mean(
        list(map(scores, Plan(load({"preset": "grid", "repeats": 3})).experiments)), axis=0
    )
    print("without", *SHOWN, "white0", sep=" | ")
    for part, row in zip(["nothing", *PARTS], means, strict=True):
        print(part, *(f"{value:.1f}" for value in row), sep=" | ")

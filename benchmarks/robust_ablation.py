"""`protocat-robust` without each of its parts, on GRID's validation words.

Run it after `preset=grid`: python -m benchmarks.robust_ablation
"""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from unittest.mock import patch

import numpy as np
import torch

from pipeline_steps.evaluate.evaluate import draw_episodes
from pipeline_steps.graph.experiment import Experiment
from pipeline_steps.graph.plan import Plan
from pipeline_steps.params import load
from pipeline_steps.store.clips import clips_of
from pipeline_steps.store.features import Features
from pipeline_steps.store.manifest import Result
from protocat.config import EpisodeShape
from protocat.data.embedding import Embeddings, encoded
from protocat.evaluation.scoring import logits_of, outcome_of
from protocat.methods import protocat_robust
from protocat.methods.base import Sizes
from protocat.methods.protocat_robust import Guard, ProtoCATRobust, View
from protocat.training import Trainer
from protocat.training.noisy_fitting import NoisyFitting

BOTH = "audio-visual"
SHOWN = ("clean", "babble0", "babble-5", "covered-mouth", "late-audio")
PARTS = "front-end whitening emphasis attention restorer gate guard own-losses prior".split()
# These parts do nothing while their weights keep the zeros that they start from.
FROZEN = {"emphasis": ".emphasis", "attention": ".repulsion", "gate": ".gate.weight"}
score_view = View.forward


def score_observed_only(view, episodes, observed, restored, gate):
    closed = gate.index_fill(-1, torch.tensor([1], device=gate.device), -torch.inf)
    return score_view(view, episodes, observed, restored, closed)


PATCHES = {
    "front-end": (protocat_robust, "depths", lambda front, dim: [slice(front, front + dim)]),
    "whitening": (View, "whitening", lambda _, matrix, share: torch.eye(len(matrix)).to(matrix)),
    "restorer": (View, "forward", score_observed_only),
    "guard": (Guard, "forward", lambda _, frames: frames.new_ones(*frames.shape[:-2], 1)),
    "own-losses": (protocat_robust, "OWN_LOSS_WEIGHT", 0.0),
    "prior": (protocat_robust, "PRIOR", 0.0),
}


@contextmanager
def without(part: str, streams: tuple[str, ...], sizes: Sizes) -> Iterator[ProtoCATRobust]:
    """The method less one of PARTS, or less "nothing". Fit and score it inside the block."""
    with patch.object(*PATCHES[part]) if part in PATCHES else nullcontext():
        method = ProtoCATRobust(streams, sizes)
        for name, parameter in method.named_parameters():
            if part in FROZEN and name.endswith(FROZEN[part]):
                parameter.requires_grad_(False)
        yield method


def scores(experiment: Experiment) -> list[list[float]]:
    """H-means [variants, conditions]."""
    job = experiment.trained("protocat-robust")
    features = Features(
        {role: Result(source.folder) for role, source in job.inputs.items()}, job.spec
    )
    train, validation = (
        [features.part(part, BOTH, name) for name in ("clean", *job.spec.conditions)]
        for part in ("train", "val")
    )
    clean, recipe = validation[0].streams, job.spec.recipe
    model = features.untrained(BOTH, holds="all")
    white_noise = encoded(
        model.embedder("audio"),
        clips_of(features.split, "val", "audio", "white0"),
    )
    queries = [features.part("val", BOTH, name).streams for name in SHOWN]
    queries.append({**clean, "audio": Embeddings(torch.cat(list(white_noise)))})
    draw, rows = draw_episodes(features, "val", EpisodeShape(5, 1, 8), 200), []
    for part in ["nothing", *PARTS]:
        torch.manual_seed(experiment.seed)
        with without(part, tuple(clean), model.architecture.sizes) as method:
            task = NoisyFitting(method, train, validation, recipe, experiment.seed)
            method.start(task.training_sets({}))
            Trainer(task, recipe, experiment.seed).fit()
            outcomes = [outcome_of(logits_of(method, draw, clean, some), draw) for some in queries]
        rows.append([outcome.means()["h_mean"] for outcome in outcomes])
    return rows


if __name__ == "__main__":
    torch.set_num_threads(1)
    means = np.mean(list(map(scores, Plan(load({"preset": "grid"})).experiments)), axis=0)
    print("without", *SHOWN, "white0", sep=" | ")
    for part, row in zip(["nothing", *PARTS], means, strict=True):
        print(part, *(f"{value:.1f}" for value in row), sep=" | ")

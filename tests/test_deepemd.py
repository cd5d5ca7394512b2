"""DeepEMD and its shortcuts, against POT's exact solver."""

from functools import partial

import numpy as np
import ot
import pytest
import torch
from scipy.spatial.distance import cdist
from torch.testing import assert_close

from protocat.config import MetaRecipe
from protocat.devices import loaded
from protocat.evaluation.scoring import logits_of, outcome_of
from protocat.methods import transport
from protocat.methods.base import Sizes
from protocat.methods.transport import Transport
from protocat.training.metatraining import MetaTraining
from tests.episodes import BOTH, batch, clusters, episodes, method


def earth_movers_similarity(query, row):
    u, v = query.numpy(), row.numpy()
    a, b = np.maximum(u @ v.mean(0), 0) + 1e-3, np.maximum(v @ u.mean(0), 0) + 1e-3
    return 1 - ot.emd2(a / a.sum(), b / b.sum(), cdist(u, v, "correlation"))


@pytest.mark.parametrize("threads", [0, 3])
def test_logits_are_the_earth_movers_similarities_averaged_over_streams(monkeypatch, threads):
    monkeypatch.setattr(transport, "loaded", partial(loaded, workers=threads))
    model, given = method("deepemd"), batch(count=1, queries=20)
    expected = [
        [
            [
                earth_movers_similarity(query, row)
                for row in [*model.heads[s].base, *e.prototypes[0]]
            ]
            for query in e.query[0]
        ]
        for s, e in given.items()
    ]
    np.testing.assert_allclose(model(given)[0], 12.5 * np.mean(expected, axis=0), atol=1e-9)


def test_it_is_blind_to_the_order_of_frames():
    clips = episodes().query[0]
    plain = Transport.between(clips, clips).similarity()
    assert_close(plain.diag(), torch.ones(6, dtype=torch.float64))
    assert_close(Transport.between(clips.flip(1), clips.roll(1, 1)).similarity(), plain)


@pytest.mark.parametrize(
    ("frames", "dim", "size"), [(1, 4, 1), (29, 2, 1), (29, 16, 1e3), (9, 4, 0)]
)
def test_the_bound_is_never_below_the_exact_similarity(frames, dim, size):
    clips = size * torch.randn(12, frames, dim, generator=torch.Generator().manual_seed(0))
    problems = Transport.between(clips, clips)
    assert (problems.upper_bound() >= problems.similarity()).all()


@pytest.mark.parametrize("streams", [("audio",), BOTH])
def test_validation_solves_few_of_the_problems_and_gives_the_same_outcome(monkeypatch, streams):
    sizes, solved, solve = Sizes(base=20, frames=9, dim=32), [], transport.emd_c
    monkeypatch.setattr(transport, "emd_c", lambda *problem: solved.append(1) or solve(*problem))
    model, validation = method("deepemd", streams, sizes).float(), clusters(26, sizes)
    recipe = MetaRecipe(validation_episodes=4)
    task = MetaTraining(model, {}, clusters(20, sizes), validation, recipe, 0)
    model.start(task.training_sets({}))
    draw = task.validation_draw
    exact = outcome_of(logits_of(model, draw, validation.streams), draw)
    everything = len(solved)
    assert task.validate()["h_mean"] == exact.means()["h_mean"]
    assert len(solved) - everything < everything / 4
    ranked = outcome_of(logits_of(model, draw, validation.streams, ranking=True), draw)
    assert np.array_equal(ranked.best_base, exact.best_base)
    assert np.array_equal(ranked.best_novel, exact.best_novel)
    np.testing.assert_allclose(ranked.margin, exact.margin, atol=1e-5)

"""`protocat-robust` on clustered embeddings, where the right behaviour is known."""

import numpy as np
import pytest
import torch
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from benchmarks import robust_ablation
from protocat.config import EpisodeShape, MetaRecipe
from protocat.data.embedding import Embeddings
from protocat.data.episodes import Sampler
from protocat.evaluation.scoring import logits_of, outcome_of
from protocat.methods import protocat_robust
from protocat.methods.base import Sizes, TrainingSet
from protocat.methods.protocat_robust import ProtoCATRobust, View
from protocat.training import Trainer
from protocat.training.metatraining import Part
from protocat.training.noisy_fitting import NoisyFitting
from tests.episodes import BOTH

SIZES = Sizes(base=10, frames=7, dim=12)
RECIPE = MetaRecipe(
    epochs=1,
    batch=1,
    head_rate=0.05,
    schedule_step="step",
    shared_floor=False,
    weight_decay=0,
    head_decay="plain",
    episodes=200,
    validation_episodes=1,
)


@pytest.fixture(scope="module")
def world():
    """Sound is the better stream. In each, two directions carry nothing but large noise."""
    torch.manual_seed(0)
    centres = {stream: torch.randn(22, 7, 12) for stream in BOTH}
    nuisance = torch.tensor([6.0] * 2 + [1.0] * 10)

    def part(words):
        labels = np.repeat(words, 30)
        noise = {"audio": 0.7, "video": 1.5}
        return Part(
            labels,
            {
                s: Embeddings(
                    centres[s][labels] + noise[s] * nuisance * torch.randn(len(labels), 7, 12)
                )
                for s in BOTH
            },
        )

    return part(np.r_[:10]), part(np.r_[:16]), part(np.r_[:10, 16:22])


def with_audio(part, change):
    return Part(
        part.labels, {**part.streams, "audio": Embeddings(change(part.streams["audio"].values))}
    )


def babble(values):
    return 0.1 * values + torch.randn_like(values)


def hum(values):
    return 0.1 * values + torch.linspace(-4, 4, 12)


def versions(part, change, streams):
    return [
        Part(p.labels, {s: p.streams[s] for s in streams}) for p in (part, with_audio(part, change))
    ]


def fit(method, world):
    train, validation = (versions(part, babble, method.streams) for part in world[:2])
    task = NoisyFitting(method, train, validation, RECIPE, 0)
    method.start(task.training_sets({}))
    Trainer(task, RECIPE, 0).fit()
    return method


def fitted(world, streams=BOTH):
    torch.manual_seed(0)
    return fit(ProtoCATRobust(streams, SIZES), world)


def score(world, change, streams=BOTH, without="nothing", sizes=SIZES):
    torch.manual_seed(0)
    with robust_ablation.without(without, streams, sizes) as method:
        fit(method, world)
        clean, changed = versions(world[2], change, streams)
        sampler = Sampler(clean.labels, 10, EpisodeShape(5, 1, 5), "test")
        draw = sampler.draw(60, np.random.default_rng(0))
        logits = logits_of(method, draw, clean.streams, changed.streams)
    return outcome_of(logits, draw).means()["h_mean"]


def test_whitening_discounts_directions_that_only_vary(world):
    assert score(world, torch.clone) > score(world, torch.clone, without="whitening") + 10


def test_the_lips_take_over_under_a_known_noise(world):
    assert score(world, babble) > score(world, babble, ("video",)) - 5


def test_the_guard_silences_a_noise_never_met_and_spares_clean_clips(world):
    stream, clips = fitted(world).streams["audio"], world[2].streams["audio"].values

    def muted_share(values):
        return (stream.guard(stream.views[0].frames(values)) < 0.5).float().mean()

    assert muted_share(clips) < 0.1
    assert muted_share(hum(clips)) > 0.9
    assert score(world, hum) > score(world, hum, ("video",)) - 5


def test_the_front_end_tells_apart_new_words_that_the_back_end_confuses(world):
    def with_a_back_end(part):
        """It knows the base words, and takes each new one for the first of them."""
        means = torch.randn(10, 7, 12, generator=torch.Generator().manual_seed(1))
        back = means[np.where(part.labels < 10, part.labels, 0)]
        back = back + 0.3 * torch.randn_like(back)
        streams = {s: Embeddings(torch.cat([t.values, back], -1)) for s, t in part.streams.items()}
        return Part(part.labels, streams)

    torch.manual_seed(0)
    deep, sizes = list(map(with_a_back_end, world)), Sizes(10, 7, 12, dict.fromkeys(BOTH, 12))
    assert score(deep, torch.clone, sizes=sizes) > 90
    assert score(deep, torch.clone, without="front-end", sizes=sizes) < 40


def test_without_shrinkage_the_whitened_distances_are_those_of_lda(monkeypatch):
    """The noise is shared between frames, which whitening each segment alone would miss."""
    monkeypatch.setattr(protocat_robust, "shrunk", lambda covariance, share: covariance)
    torch.manual_seed(0)
    labels = torch.arange(4).repeat_interleave(50)
    clips = 0.3 * torch.randn(4, 7, 3)[labels] + torch.randn(200, 7, 3) + 3 * torch.randn(200, 1, 3)
    view = View(Sizes(4, 7, 3), slice(0, 3))
    view.fit_whitening(TrainingSet(lambda: iter(clips.split(32)), labels))
    ours = -torch.cdist(view.summary(clips), view.base.flatten(1)).square().numpy()
    oracle = LinearDiscriminantAnalysis(solver="lsqr").fit(clips.flatten(1), labels)
    theirs = oracle.decision_function(clips.flatten(1))
    centred = ((x - x.mean(axis=1, keepdims=True)).ravel() for x in (ours, theirs))
    assert np.corrcoef(*centred)[0, 1] > 0.9999


def test_a_silenced_stream_that_has_no_other_is_unsure_but_keeps_its_best_guess(world):
    method, test = fitted(world, ("audio",)), versions(world[2], babble, ("audio",))[0]
    sampler = Sampler(test.labels, 10, EpisodeShape(5, 1, 5), "test")
    draw = sampler.draw(5, np.random.default_rng(0))
    method.streams["audio"].guard.limit.fill_(100)
    trusted = logits_of(method, draw, test.streams)
    stream, clips = method.streams["audio"], test.streams["audio"].values
    stream.guard.limit.copy_(
        stream.guard.stationary_noise(stream.views[0].frames(clips)).min() - 0.3
    )
    silenced = logits_of(method, draw, test.streams)
    assert silenced.softmax(dim=-1).max() < 0.1
    assert (silenced.argmax(dim=-1) == trusted.argmax(dim=-1)).float().mean() > 0.95

"""`protocat-robust` on clustered embeddings, where the right behaviour is known."""

import numpy as np
import pytest
import torch

from protocat.config import EpisodeShape, MetaRecipe
from protocat.embedding import Embeddings
from protocat.episodes import Sampler
from protocat.metatraining import Part
from protocat.methods.base import Sizes
from protocat.methods.protocat_robust import ProtoCATRobust
from protocat.noisy_fitting import NoisyFitting
from protocat.scoring import logits_of, outcome_of
from protocat.training import Trainer
from tests.episodes import BOTH

SIZES = Sizes(base=10, frames=7, dim=12)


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


def heard_as(part, change):
    return Part(
        part.labels, {**part.streams, "audio": Embeddings(change(part.streams["audio"].values))}
    )


def babble(values):
    return 0.1 * values + torch.randn_like(values)


def drone(values):
    return 0.1 * values + torch.linspace(-4, 4, 12)


def versions(part, change, streams):
    return [
        Part(p.labels, {s: p.streams[s] for s in streams}) for p in (part, heard_as(part, change))
    ]


def fitted(world, streams=BOTH, without=()):
    torch.manual_seed(0)
    train, validation = (versions(part, babble, streams) for part in world[:2])
    recipe = MetaRecipe(
        epochs=1, batch=1, head_rate=0.05, weight_decay=0, episodes=200, validation_episodes=1
    )
    task = NoisyFitting(
        ProtoCATRobust(streams, SIZES, without=without), train, validation, recipe, 0
    )
    task.head.start(task.training_sets({}))
    Trainer(task, recipe, 0).fit()
    return task.head


def score(world, change, streams=BOTH, without=()):
    method, test = fitted(world, streams, without), versions(world[2], change, streams)
    draw = Sampler(test[0].labels, 10, EpisodeShape(5, 1, 5), "test").draw(
        60, np.random.default_rng(0)
    )
    return outcome_of(logits_of(method, draw, test[0].streams, test[1].streams), draw).means()[
        "h_mean"
    ]


def test_whitening_discounts_directions_that_only_vary(world):
    assert score(world, torch.clone) > score(world, torch.clone, without=["whitening"]) + 10


def test_the_lips_take_over_under_a_known_noise(world):
    assert score(world, babble) > score(world, babble, ("video",)) - 5


def test_the_guard_silences_a_noise_never_met_and_spares_clean_clips(world):
    stream, clips = fitted(world).streams["audio"], world[2].streams["audio"].values

    def strange_share(values):
        return (stream.drone(values) > stream.limit).float().mean()

    assert strange_share(clips) < 0.1
    assert strange_share(drone(clips)) > 0.9
    assert score(world, drone) > score(world, drone, ("video",)) - 5

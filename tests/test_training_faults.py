"""Divergence, tuning's trials, a full disk and an absurd number of queries."""

import json
import math
import resource
from dataclasses import replace

import numpy as np
import pytest
import torch

from protocat.config import EpisodeShape, MetaRecipe
from protocat.data.episodes import PADDING, Sampler
from protocat.methods import METHODS
from protocat.methods.base import Sizes
from protocat.methods.build import build
from protocat.training import Trainer
from protocat.training.metatraining import MetaTraining
from protocat.training.tuning import Choice, tune
from tests.episodes import BOTH, clusters
from tests.toy_training import Toy, recipe

SIZES = Sizes(base=6, frames=7, dim=8)
META = MetaRecipe(2, 1, head_decay="plain", episodes=12, validation_episodes=2, ways=3, queries=2)


def method(name):
    torch.manual_seed(0)
    return build(METHODS[name].path, BOTH, SIZES, **METHODS[name].options)


LEARNERS = [name for name in METHODS if list(method(name).parameters())]


def meta_train(name, head_rate):
    settings = replace(META, head_rate=head_rate)
    train, validation = clusters(6, SIZES, noise=2), clusters(9, SIZES, noise=2)
    task = MetaTraining(method(name), {}, train, validation, settings, 0)
    if task.head.role == "test":
        task.training_part = validation
        task.sampler = Sampler(validation.labels, 6, META.shape, "test")
    task.head.start(MetaTraining(method(name), {}, train, validation, META, 0).training_sets({}))
    return Trainer(task, settings, 0).fit()


@pytest.mark.parametrize("name", LEARNERS)
def test_a_rate_of_100_stops_every_method_and_a_high_but_healthy_one_none(name):
    with pytest.raises(
        FloatingPointError, match=r"meta-training .* epoch 1: .* `meta.head_rate`\.$"
    ):
        meta_train(name, 100)
    assert len(meta_train(name, 0.05)) == 2


@pytest.mark.parametrize("setting", ["rate", "head_rate"])
def test_pretraining_at_a_rate_of_100_stops_after_one_step_and_names_the_setting(setting):
    settings = replace(recipe(5, micro_batch=5), **{setting: 100})
    task = Toy(settings)
    with pytest.raises(FloatingPointError, match=f"weights exploded. Lower `pretrain.{setting}`.$"):
        Trainer(task, settings, 0).fit()
    assert len(task.loads) == 1


@pytest.mark.parametrize(("added", "symptom"), [(math.nan, "is nan"), (1e4, "rose from")])
def test_a_loss_that_is_nan_or_exploded_stops_within_its_epoch(added, symptom):
    settings = recipe(5, micro_batch=5)
    task = Toy(settings, clips=200)
    task.register_forward_hook(lambda *call: call[-1] + (added if len(task.loads) > 44 else 0))
    with pytest.raises(FloatingPointError, match=f"pre-training .* epoch 2: the loss {symptom}"):
        Trainer(task, settings, 0).fit()
    assert len(task.loads) <= 55


def test_nan_that_only_validation_meets_is_blamed_on_the_training():
    task = Toy(recipe(3))
    task.encoders.frontend.stem.norm.running_var.fill_(math.nan)
    with pytest.raises(FloatingPointError, match="pre-training diverged in epoch 1: validation"):
        Trainer(task, recipe(3), 0).fit()


def test_steps_that_the_scaler_skips_are_no_divergence():
    trainer = Trainer(Toy(recipe(3)), recipe(3), 0)
    scaler = trainer.optimisers.scaler = torch.GradScaler(trainer.device.type)
    overflows = iter([math.inf] * 5)
    trainer.task.head.weight.register_hook(lambda gradient: gradient * next(overflows, 1))
    assert len(trainer.fit()) == 3
    assert scaler.get_scale() == 2**16 / 4


@pytest.mark.parametrize("trials", [2, 3, 4, 5])
@pytest.mark.parametrize("slope", [-1, 0, 1])
def test_the_trials_cover_the_rate_whatever_the_temperature_does(trials, slope):
    best, tried = tune(lambda c: slope * math.log(c.temperature) + min(c.rate, 4), trials)
    assert (best.rate, len(tried)) == (4, trials)


def diverging_above(limit):
    def score(choice):
        if choice.rate > limit:
            raise FloatingPointError("it diverged. Lower `meta.head_rate`.")
        return choice.rate

    return score


def test_a_trial_that_diverges_is_only_lost():
    best, tried = tune(diverging_above(1), 2)
    assert (best, json.dumps(list(tried.values()))) == (Choice(), "[1.0, null]")
    assert tune(diverging_above(0.1), 3)[0] == Choice(rate=1 / 16)
    with pytest.raises(FloatingPointError, match="every tuning trial.*Lower `meta.head_rate`"):
        tune(diverging_above(0), 3)


@pytest.mark.parametrize("room", [0, 5000, 200_000])
def test_a_failed_checkpoint_write_names_the_file_and_spares_the_last_checkpoint(tmp_path, room):
    trainer, checkpoint = Trainer(Toy(recipe(1)), recipe(1), 0), tmp_path / "checkpoint.pt"
    trainer.save(checkpoint)
    before, limits = checkpoint.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    trainer.best = {"large": torch.zeros(100_000)}
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(OSError, match="File too large.*Make room") as failure:
            trainer.save(checkpoint)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert failure.value.filename == str(checkpoint)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def drawn(counts, queries):
    sampler = Sampler(np.repeat(np.arange(4), counts), 2, EpisodeShape(2, 1, queries), "test")
    return sampler.draw(2, np.random.default_rng(0))


def test_an_episode_is_no_wider_than_its_words_can_fill():
    draw = drawn([500, 500, 41, 21], 1_000_000)
    assert draw.query.shape == (2, 2 * 2 * 40)
    assert ((draw.targets >= 2).sum(axis=1) == 40 + 20).all()


def test_a_seed_draws_for_small_words_what_it_drew_in_earlier_releases():
    draw = drawn([5, 5, 3, 2], 8)
    assert draw.query[draw.targets != PADDING].tolist() == [
        10,
        11,
        13,
        4,
        3,
        8,
        14,
        11,
        10,
        4,
        7,
        3,
    ]

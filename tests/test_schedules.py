"""The rates that the trainer really uses, against torch's schedulers and the release's figures."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.optim import lr_scheduler

from pipeline_steps.params import load
from protocat.config import Recipe
from protocat.training import Task, Trainer

STEPS = 3  # in an epoch


class Line(Task):
    def __init__(self, items):
        super().__init__()
        self.encoders, self.head, self.items = nn.Linear(1, 1), nn.Linear(1, 1), items

    def load(self, epoch, items):
        return torch.ones(1)

    def forward(self, batch):
        return self.head(self.encoders(batch)).square().sum()

    def validate(self):
        return {"score": 0.0}


def rates_in(optimiser):
    return [group["lr"] for group in optimiser.param_groups[:2]]


def used(recipe):
    """[steps, 2]: of the encoders and of the head."""
    trainer, rates = Trainer(Line(STEPS * recipe.batch), recipe, 0), []
    trainer.optimisers.by_name["optimiser"].register_step_pre_hook(
        lambda optimiser, *_: rates.append(rates_in(optimiser))
    )
    trainer.fit()
    return np.array(rates)


def torchs(rates, count, scheduler_for):
    groups = [{"params": [nn.Parameter(torch.zeros(1))], "lr": rate} for rate in rates]
    optimiser, seen = torch.optim.SGD(groups), []
    scheduler = scheduler_for(optimiser)
    for _ in range(count):
        seen.append(rates_in(optimiser))
        optimiser.step()
        scheduler.step()
    return np.array(seen)


def cosine(length, last):
    return lambda optimiser: lr_scheduler.CosineAnnealingLR(optimiser, length, last)


@pytest.mark.parametrize(
    ("row", "first", "epochs", "scheduler"),
    [
        ("pretrain", (1e-4, 1e-3), 100, cosine(100, 1e-6)),
        ("protocat-released", (1e-5, 1e-4), 50, cosine(50, 5e-6)),
        ("protocat", (1e-5, 1e-4), 50, cosine(50, 5e-6)),
        ("protocat-plus-released", (1e-5, 1e-4), 50, lambda o: lr_scheduler.StepLR(o, 5, 0.8)),
        ("maml", (5e-4, 5e-4), 50, cosine(50, 1e-6)),
    ],
)
def test_the_papers_preset_has_the_releases_rates_in_each_epoch(
    tmp_path, row, first, epochs, scheduler
):
    settings = load({"preset": "paper"}, tmp_path / "no params")
    recipe = settings.pretrain if row == "pretrain" else settings.recipe(row)
    expected = torchs(first, epochs, scheduler).repeat(STEPS, axis=0)
    np.testing.assert_allclose(used(recipe), expected, rtol=1e-9)


def by_step(**changes):
    return Recipe(10, 1, 1, 0.01, 0.1, schedule_step="step", shared_floor=False, **changes)


def test_a_cosine_may_move_at_each_step_and_end_at_a_share_of_each_rate():
    expected = [torchs([rate], 30, cosine(30, rate / 20)) for rate in (0.01, 0.1)]
    np.testing.assert_allclose(used(by_step(floor=0.05)), np.hstack(expected), rtol=1e-9)


def test_one_cycle_climbs_for_a_fifth_of_the_steps_and_then_follows_a_cosine():
    def one_cycle(optimiser):
        phases = [lr_scheduler.LinearLR(optimiser, 0.04, 1, 6), cosine(24, 0)(optimiser)]
        return lr_scheduler.SequentialLR(optimiser, phases, [6])

    ours = used(by_step(schedule="one-cycle", floor=0))
    np.testing.assert_allclose(ours, torchs([0.01, 0.1], 30, one_cycle), rtol=1e-9)

import signal
import subprocess
import sys

import pytest
import torch
from torch.testing import assert_close

from protocat.devices import loaded
from protocat.errors import InputError
from protocat.training import Trainer
from tests.projects import ROOT, flip_a_byte
from tests.toy_training import Toy, recipe

TWO_RANKS = [
    "-m",
    "torch.distributed.run",
    "--standalone",
    "--local-addr=127.0.0.1",
    "--nproc-per-node=2",
]


def in_a_process(*arguments, launcher=()):
    command = [sys.executable, *launcher, "-m", "tests.toy_training", *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, timeout=120).returncode


def trained(settings, **options):
    task = Toy(settings, **options)
    return task, Trainer(task, settings, 0).fit()


def test_a_killed_job_resumes_to_the_weights_of_an_unbroken_one(tmp_path):
    assert in_a_process(tmp_path, 5, "die") == -signal.SIGKILL
    assert len((tmp_path / "curves.csv").read_text().splitlines()) == 1 + 2
    assert in_a_process(tmp_path, 5) == 0
    weights, curves, loads = torch.load(tmp_path / "rank0.pt")
    unbroken, unbroken_curves = trained(recipe(5))
    assert loads == len(unbroken.loads) * 3 / 5
    assert curves == unbroken_curves
    assert_close(weights, unbroken.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("frozen", [True, False])
def test_two_ranks_with_uneven_shares_agree_with_each_other_and_with_one(tmp_path, frozen):
    assert in_a_process(tmp_path, 1, "frozen" if frozen else "live", launcher=TWO_RANKS) == 0
    first, second = (torch.load(tmp_path / f"rank{rank}.pt")[0] for rank in (0, 1))
    assert_close(first, second, rtol=0, atol=0)
    assert not torch.equal(first["head.weight"], Toy(recipe(1)).head.weight)
    if frozen:
        assert_close(first, trained(recipe(1, micro_batch=5), frozen=True)[0].state_dict())


def test_accumulated_gradients_equal_those_of_the_whole_batch():
    pieces, whole = (trained(recipe(1, size), frozen=True)[0].state_dict() for size in (2, 5))
    assert_close(pieces, whole)


def test_each_epoch_has_a_new_order_and_no_repeats():
    loads = trained(recipe(2, micro_batch=5))[0].loads
    epochs = [loads[0] + loads[1], loads[2] + loads[3]]
    assert [len(set(epoch)) for epoch in epochs] == [10, 10]
    assert epochs[0] != epochs[1]


@pytest.mark.parametrize("workers", [0, 2, 4])
def test_loading_ahead_keeps_the_order(workers):
    assert list(loaded(str, range(9), workers)) == list("012345678")


def test_the_best_epoch_is_kept():
    task, scores, seen = Toy(recipe(3)), iter([1, 3, 2]), []
    task.validate = lambda: seen.append(task.head.weight.clone()) or {"score": next(scores)}
    Trainer(task, recipe(3), 0).fit()
    assert [torch.equal(task.head.weight, weights) for weights in seen] == [False, True, False]


def test_a_damaged_checkpoint_is_named(tmp_path):
    trainer = Trainer(Toy(recipe(1)), recipe(1), 0)
    trainer.best = {"large": torch.zeros(100_000)}
    trainer.save(tmp_path / "checkpoint.pt")
    flip_a_byte(tmp_path / "checkpoint.pt")
    with pytest.raises(InputError, match="checkpoint.pt: damaged; delete it"):
        trainer.fit(tmp_path / "checkpoint.pt")

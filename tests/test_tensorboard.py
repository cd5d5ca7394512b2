import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from protocat.config import MetaRecipe
from protocat.methods.build import build
from protocat.training import trainer
from protocat.training.metatraining import MetaTraining
from tests.episodes import BOTH, SIZES, clusters

RECIPE = MetaRecipe(epochs=4, batch=1, episodes=2, validation_episodes=2, ways=2, queries=2)


def shown(folder):
    events = EventAccumulator(str(folder / "tensorboard/run"), purge_orphaned_data=False).Reload()
    return [(event.step, event.value) for event in events.Scalars("loss")]


def test_curves_grow_as_training_goes_and_a_resumed_run_shows_each_epoch_once(
    tmp_path, monkeypatch
):
    def fit(dies):
        method = build("protocat:ProtoCAT", BOTH, SIZES)
        task = MetaTraining(method, {}, clusters(6, SIZES), clusters(9, SIZES), RECIPE, 0)
        load = task.load

        def loading(epoch, items):
            monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", 1e9 if epoch else -1)
            if dies and epoch == 3:
                raise KeyboardInterrupt
            return load(epoch, items)

        task.load = loading
        return trainer.Trainer(task, RECIPE, 0).fit(tmp_path / "run.pt", tmp_path / "run.csv")

    with pytest.raises(KeyboardInterrupt):
        fit(dies=True)
    assert [step for step, _ in shown(tmp_path)] == [1, 2, 3]  # only the first has a checkpoint
    curves = fit(dies=False)
    assert shown(tmp_path) == [(row["epoch"], pytest.approx(row["loss"])) for row in curves]

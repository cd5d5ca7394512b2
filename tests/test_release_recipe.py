"""Under the paper's preset, training does what the authors' code does."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.neighbors import NearestCentroid
from torch import nn
from torch.testing import assert_close

from pipeline_steps.params import load
from protocat.author_checkpoints import Checkpoint, encoder_name
from protocat.config import EncoderConfig
from protocat.data.embedding import Embeddings
from protocat.devices import best_device
from protocat.encoders import Encoder
from protocat.errors import InputError
from protocat.methods import METHODS
from protocat.methods.attention import Attention
from protocat.methods.base import Sizes, TrainingSet
from protocat.methods.build import build
from protocat.training import Trainer
from protocat.training.metatraining import MetaTraining, Part
from protocat.training.pretraining import Pretraining
from tests.episodes import BOTH, clusters

SIZES = Sizes(base=6, frames=3, dim=8)


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    return load({"preset": "paper"}, tmp_path_factory.mktemp("paper") / "no params")


def built(name, sizes=SIZES):
    torch.manual_seed(0)
    return build(METHODS[name].path, BOTH, sizes, **METHODS[name].options)


def meta_training(name, recipe, encoder, train=None):
    method, train = built(name), train or clusters(6, SIZES)
    encoders = {stream: encoder() for stream in BOTH}
    task = MetaTraining(method, encoders, train, clusters(11, SIZES), recipe, 0)
    method.start(task.training_sets({}))
    return task


def linear():
    return nn.Linear(SIZES.dim, SIZES.dim)


def short(recipe, epochs=3):
    return replace(recipe, epochs=epochs, episodes=10, validation_episodes=1)


def train_with_two_optimisers(task, trainer, scheduler_for):
    """One for each encoder, both with every other weight whose name lacks "encoder"."""
    task.requires_grad_()
    constants = ("encoder", "log_tau", "insertion")  # the last two are not in the release
    head = [p for name, p in task.named_parameters() if not any(c in name for c in constants)]
    optimisers = [
        torch.optim.Adam(
            [{"params": encoder.parameters(), "lr": 1e-5}, {"params": head, "lr": 1e-4}],
            weight_decay=1e-4,
        )
        for encoder in task.encoders.values()
    ]
    schedulers, scaler = list(map(scheduler_for, optimisers)), torch.GradScaler("cpu")
    for epoch in range(trainer.recipe.epochs):
        torch.manual_seed(np.random.SeedSequence([0, epoch, 0]).generate_state(1)[0])
        for (items,) in trainer.pieces(epoch):
            task.zero_grad()
            scaler.scale(task(task.load(epoch, items))).backward()
            for optimiser in optimisers:
                scaler.step(optimiser)
            scaler.update()
        for scheduler in schedulers:
            scheduler.step()


@pytest.mark.skipif(torch.cuda.is_available(), reason="dropout must draw the CPU's numbers")
@pytest.mark.parametrize(
    ("name", "scheduler"),
    [
        ("protocat-released", lambda o: torch.optim.lr_scheduler.CosineAnnealingLR(o, 6, 5e-6)),
        ("protocat-plus-released", lambda o: torch.optim.lr_scheduler.StepLR(o, 5, 0.8)),
    ],
)
def test_released_rows_learn_as_under_two_optimisers_and_one_scaler(paper, name, scheduler):
    recipe = short(paper.recipe(name), epochs=6)
    ours = meta_training(name, recipe, linear)
    theirs, trainer = copy.deepcopy(ours), Trainer(ours, recipe, 0)
    for epoch in range(recipe.epochs):
        trainer.train(epoch)
    train_with_two_optimisers(theirs, trainer, scheduler)
    assert_close(ours.state_dict(), theirs.state_dict(), rtol=0, atol=1e-5)


def test_the_second_optimiser_resumes_with_its_moments(paper, tmp_path):
    recipe = short(paper.recipe("protocat-released"))
    first, second = (
        Trainer(meta_training("protocat-released", recipe, linear), recipe, 0) for _ in range(2)
    )
    first.train(0)
    first.save(tmp_path / "checkpoint.pt")
    second.resume(tmp_path / "checkpoint.pt")
    assert first.train(1) == second.train(1)
    assert_close(first.task.state_dict(), second.task.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("name", "frozen"), [("protocat-plus-released", True), ("protocat-plus", False)]
)
def test_only_the_releases_translator_keeps_its_encoder_as_it_started(paper, name, frozen):
    recipe = short(paper.recipe(name), epochs=1)
    task = meta_training(name, recipe, linear)
    translator = task.head.adapters["cross"]
    before = copy.deepcopy(translator.state_dict())
    Trainer(task, recipe, 0).fit()
    same = {key for key, now in translator.state_dict().items() if now.cpu().equal(before[key])}
    encoder = {key for key in before if key.startswith("encoder.")}
    assert same == (encoder | {"insertion"} if frozen else set())


def assert_same_spread(ours, theirs):
    assert ours.std().item() == pytest.approx(theirs.std().item(), rel=0.05)
    # The ratio of these two tells a uniform distribution from a normal one.
    assert ours.abs().mean().item() == pytest.approx(theirs.abs().mean().item(), rel=0.05)


def test_the_releases_translator_starts_from_xaviers_uniform_weights():
    translator = built("protocat-plus-released", Sizes(2, 2, 128)).adapters["cross"]
    weights = [layer.weight for layer in translator.modules() if isinstance(layer, nn.Linear)]
    assert len(weights) == 16
    for weight in weights:
        assert_same_spread(weight, nn.init.xavier_uniform_(torch.empty_like(weight)))


@pytest.mark.parametrize("stream", BOTH)
def test_convolutions_start_he_normal_by_fan_out(paper, stream):
    torch.manual_seed(0)
    config = replace(paper.encoder(stream), widths=(64, 128), hidden=2)
    frontend = Encoder(stream, config, 29).frontend
    for conv in (layer for layer in frontend.modules() if isinstance(layer, nn.Conv2d)):
        is_3d = stream == "video" and conv is frontend.stem.conv
        theirs = torch.empty((64, 1, 5, 7, 7) if is_3d else conv.weight.shape)
        assert_same_spread(conv.weight, nn.init.kaiming_normal_(theirs, mode="fan_out"))


class Mirrored(Embeddings):
    """Augmentation multiplies a clip by -1."""

    def read(self, rows, augment=None):
        return super().read(rows) * (1 if augment is None else -1)


@pytest.mark.parametrize(
    ("row", "name", "training_mode"),
    [
        ("protocat-released", "protocat-released", True),
        ("protocat-plus-released", "protocat-plus-released", True),
        ("protocat", "protocat", False),
        ("protocat-released", "protonet", False),
    ],
)
def test_released_base_prototypes_start_in_training_mode_on_sorted_batches_of_128(
    paper, row, name, training_mode
):
    torch.manual_seed(0)
    labels = torch.arange(6).repeat(50)
    clips = torch.randn(300, 3, 8) + labels[:, None, None]
    train = Part(labels.numpy(), dict.fromkeys(BOTH, Mirrored(clips)))
    task = meta_training(name, short(paper.recipe(row)), lambda: nn.BatchNorm1d(3), train)
    by_word = torch.cat([clips[labels == word] for word in range(6)])
    if training_mode:
        by_word = torch.cat([nn.BatchNorm1d(3)(-batch) for batch in by_word.split(128)])
    base = task.head.heads["audio"].base if name == "protonet" else task.head.base["audio"]
    assert_close(base, by_word.unflatten(0, (6, 50)).mean(dim=1), rtol=1e-3, atol=1e-3)
    assert not task.encoders["audio"].running_mean.any()


@pytest.mark.filterwarnings("ignore")  # scikit-learn's, about classes of one example
def test_pretraining_picks_its_epoch_by_16_way_one_shot_accuracy(paper):
    sizes, encoder = Sizes(4, 2, 4), nn.Identity()
    encoder.dim = sizes.dim
    train, validation = clusters(4, sizes), clusters(20, sizes, clips=130)
    parts = [(part.streams["audio"], part.labels) for part in (train, validation)]
    task = Pretraining(encoder, *parts, paper.pretrain, 0).to(best_device())
    clips = task.held_out.read(np.arange(len(task.held_out))).flatten(1).numpy()
    labels, accuracies = task.held_out_labels, []
    for support, query in zip(task.draw.support, task.draw.query, strict=True):
        query = query[labels[query] >= 4]
        assert (len(set(labels[support])), len(support), len(query)) == (16, 16, 16 * 15)
        oracle = NearestCentroid().fit(clips[support], labels[support])
        accuracies.append(oracle.score(clips[query], labels[query]))
    assert (len(accuracies), (labels >= 4).sum()) == (200, 16 * 130)
    assert task.validate()["score"] == pytest.approx(100 * np.mean(accuracies), abs=0.1)


def test_the_importer_keeps_the_classifier_and_maml_starts_from_it(tmp_path):
    encoder = Encoder("audio", EncoderConfig((4,), hidden=4, layers=1), 3)
    state = {f"encoder.{encoder_name('audio', k)}": v for k, v in encoder.state_dict().items()}
    classifier = nn.Linear(8, 6).state_dict(prefix="v_cls.")

    def imported(state, base_words):
        torch.save(state, tmp_path / "pre.pth")
        return Checkpoint(tmp_path / "pre.pth").pretrained(encoder, "audio", base_words)

    weight, maml = imported(state | classifier, 6).state_dict()["head.weight"], built("maml")
    maml.start(dict.fromkeys(BOTH, TrainingSet(None, None, weight)))
    assert_close(maml.base["audio"][:, 1], classifier["v_cls.weight"])
    assert "head" not in imported(state, 6)
    assert "head" not in imported(state | classifier, None)
    with pytest.raises(InputError, match=r"v_cls.weight is \[6, 8\], not \[5, 8\]"):
        imported(state | classifier, 5)


@pytest.mark.parametrize("name", ["protocat", "protocat-plus", "feat"])
def test_the_papers_weight_decay_does_not_make_our_attention_uniform(paper, name):
    """A hundred times the rate, for a hundredth of the steps, on words that are easy to learn."""
    recipe = replace(paper.recipe(name), head_rate=0.01, epochs=1, episodes=100, queries=2)
    method, words = built(name), clusters(11, SIZES, noise=0.1)
    recipe = replace(recipe, validation_episodes=1)
    task = MetaTraining(method, {}, clusters(6, SIZES, noise=0.1), words, recipe, 0)
    method.start(task.training_sets({}))
    maps = []
    for block in method.modules():
        if isinstance(block, Attention):
            block.softmax.register_forward_hook(lambda *call: maps.append(call[-1]))
    Trainer(task, recipe, 0).fit()
    maps.clear()
    task.validate()
    distances = [(weights - 1 / weights.shape[-1]).abs().sum(dim=-1).mean() / 2 for weights in maps]
    assert min(distances) > 0.1  # the share of attention that a uniform map puts elsewhere

"""On a GPU, everything gives what the CPU gives. Skipped where there is none."""

import copy

import numpy as np
import pytest
import torch

from protocat.config import EncoderConfig, EpisodeShape, MetaRecipe
from protocat.data.embedding import Embeddings, encoded
from protocat.data.episodes import Sampler
from protocat.data.inputs import scaled
from protocat.devices import best_device
from protocat.encoders import Encoder
from protocat.evaluation.scoring import logits_of
from protocat.methods import METHODS
from protocat.methods.base import Sizes
from protocat.methods.build import build
from protocat.training import Trainer
from protocat.training.metatraining import MetaTraining, Part
from protocat.training.noisy_fitting import NoisyFitting
from tests.episodes import BOTH

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

SIZES = Sizes(base=8, frames=7, dim=32)
RECIPE = MetaRecipe(epochs=2, batch=1, episodes=5, validation_episodes=5, ways=3, queries=3)


def clusters(words):
    centres = torch.randn(2, 12, 7, 32, generator=torch.Generator().manual_seed(0))
    labels = np.repeat(np.arange(words), 12)
    values = centres[:, labels] + torch.randn(2, len(labels), 7, 32)
    return Part(labels, {s: Embeddings(x.half()) for s, x in zip(BOTH, values, strict=True)})


def relative_error(ours, wanted):
    return ((ours.cpu() - wanted).norm() / wanted.norm()).item()


@pytest.mark.parametrize("name", METHODS)
def test_a_method_trained_on_the_gpu_scores_alike_on_the_cpu(name):
    torch.manual_seed(0)
    entry, train, validation = METHODS[name], clusters(8), clusters(12)
    method = build(entry.path, BOTH, SIZES, **entry.options)
    if entry.noisy_validation:
        task = NoisyFitting(method, [train, clusters(8)], [validation, clusters(12)], RECIPE, 0)
    else:
        task = MetaTraining(method, {}, train, validation, RECIPE, 0)
    method.start(task.training_sets({}))
    if list(method.parameters()):
        Trainer(task, RECIPE, 0).fit()
    sampler = Sampler(validation.labels, SIZES.base, EpisodeShape(3, 2, 4), "test")
    draw = sampler.draw(10, np.random.default_rng(0))
    near = {stream: table.near(best_device()) for stream, table in validation.streams.items()}
    ours = logits_of(method.cuda(), draw, near)
    assert relative_error(ours, logits_of(method.cpu(), draw, validation.streams)) < 0.01
    ranked = logits_of(method.cuda(), draw, near, ranking=True)
    assert relative_error(ranked.amax(dim=-1), ours.amax(dim=-1)) < 0.01


@pytest.mark.parametrize("backend", ["lstm", "gru", "mstcn"])
@pytest.mark.parametrize("kind", ["video", "waveform", "logmel"])
def test_mixed_precision_encodes_as_the_cpu_does(kind, backend):
    torch.manual_seed(0)
    stream, stem = ("video", "waveform") if kind == "video" else ("audio", kind)
    config = EncoderConfig((16, 32), 1, backend, hidden=16, layers=2, stem=stem)
    encoder = Encoder(stream, config, frames=7).read_at("both")
    clips = {
        "video": torch.randint(256, (300, 7, 88, 88), dtype=torch.uint8),
        "audio": torch.randint(-9999, 9999, (300, 4480), dtype=torch.int16),
    }[stream]
    wanted = copy.deepcopy(encoder).eval()(scaled(clips)).detach()
    assert relative_error(torch.cat(list(encoded(encoder, Embeddings(clips)))), wanted) < 0.03

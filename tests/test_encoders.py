import subprocess
import sys

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from protocat.config import EncoderConfig
from protocat.data.inputs import batch, scaled
from protocat.encoders import Encoder, for_inference
from protocat.encoders.backends import BACKENDS


def size(build):
    with torch.device("meta"):
        return sum(parameter.numel() for parameter in build().parameters())


@pytest.mark.parametrize(
    ("stream", "backend", "millions"), [("video", "lstm", 74.15), ("audio", "gru", 51.07)]
)
def test_the_encoders_have_the_papers_sizes(stream, backend, millions):
    assert (
        round(size(lambda: Encoder(stream, EncoderConfig(backend=backend), 29)) / 1e6, 2)
        == millions
    )


@pytest.mark.parametrize(
    ("name", "count"), [("lstm", 62_963_712), ("gru", 47_222_784), ("mstcn", 141_619_200)]
)
def test_the_back_ends_have_the_releases_sizes(name, count):
    assert size(lambda: BACKENDS[name](EncoderConfig(backend=name), 512)) == count


@pytest.mark.parametrize("name", ["lstm", "gru", "mstcn"])
def test_the_last_frame_reaches_the_first_of_its_own_clip_only(name):
    torch.manual_seed(0)
    backend = BACKENDS[name](EncoderConfig((4,), backend=name, hidden=4), 4).double().eval()
    x = torch.randn(3, 5, 4, dtype=torch.float64)
    other = x.clone()
    other[1, -1] += 1
    assert (backend(x) != backend(other))[:, 0].any(dim=-1).tolist() == [False, True, False]


def test_the_mlp_starts_from_the_direction_in_which_its_inputs_vary_most():
    torch.manual_seed(0)
    backend = BACKENDS["mlp"](EncoderConfig(backend="mlp", hidden=2), 6).eval()
    features = 50 + torch.randn(40, 5, 6) * torch.tensor([1, 1, 9, 1, 1, 1])
    backend.start(features)
    pair = torch.stack([backend(features)[..., 0].flatten(), features[..., 2].flatten()])
    assert pair.corrcoef()[0, 1].abs() > 0.95


def test_the_tcn_reaches_as_far_as_its_dilations_say():
    torch.manual_seed(0)
    backend = BACKENDS["mstcn"](EncoderConfig((4,), backend="mstcn", hidden=4), 4).double().eval()
    x = torch.randn(1, 200, 4, dtype=torch.float64, requires_grad=True)
    backend(x)[0, 100].sum().backward()
    assert x.grad[0].any(dim=-1).nonzero()[[0, -1], 0].tolist() == [100 - 56, 100 + 56]


@pytest.mark.parametrize(
    ("stream", "stem", "shape", "frames"),
    [
        ("video", "waveform", (13, 88, 88), 13),
        ("audio", "waveform", (26_880,), 40),
        ("audio", "waveform", (8320,), 13),
        ("audio", "logmel", (8320,), 13),
    ],
)
def test_folded_encoders_give_the_plain_embedding_for_each_frame(stream, stem, shape, frames):
    torch.manual_seed(0)
    encoder, clips = (
        Encoder(stream, EncoderConfig((4, 4, 8, 8), hidden=4, stem=stem), frames),
        torch.randn(2, *shape),
    )
    encoder(clips)  # gives batch norm some statistics
    assert for_inference(encoder)(clips).shape == (2, frames, 8)
    assert_close(for_inference(encoder)(clips), encoder.eval()(clips))


def test_silence_gives_no_nan():
    silence = scaled(batch("audio", [np.zeros(8320, np.int16)] * 2))
    assert (
        Encoder("audio", EncoderConfig((4,), hidden=4, stem="logmel"), 13)(silence).isfinite().all()
    )


def test_evaluation_takes_the_centre_and_training_every_offset_and_mirror():
    clip = np.random.default_rng(0).integers(256, size=(2, 96, 96), dtype=np.uint8)
    assert np.array_equal(batch("video", [clip])[0], clip[:, 4:92, 4:92])
    ends = batch("video", [clip, clip], np.array([[0, 0.999, 0], [0.999, 0, 0.9]]))
    assert np.array_equal(ends, [clip[:, :88, 8:], clip[:, 8:, :88][..., ::-1]])


def test_models_training_and_evaluation_import_on_a_bare_node():
    modules = "protocat.training.metatraining, protocat.training.pretraining"
    modules += ", protocat.evaluation.metrics, protocat.author_checkpoints"
    absent = ["snakemake", "dvc", "av", "webdataset", "cv2", "pydantic", "pipeline_steps"]
    code = f"import sys; sys.modules.update(dict.fromkeys({absent})); import {modules}"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0

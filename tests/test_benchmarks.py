"""The fast paths give what the plain ones give."""

import pickle

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from benchmarks import plain
from benchmarks.data import CROPPING
from pipeline_steps.api import OwnEncoder
from pipeline_steps.corpora.demo import synthetic
from pipeline_steps.corpora.lrw import reader
from protocat.config import EncoderConfig
from protocat.data import embedding, pictures
from protocat.data.embedding import Embeddings, encoded
from protocat.data.pictures import downscaled
from protocat.devices import ONEDNN, quick_products
from protocat.encoders import Encoder, for_inference
from protocat.methods.base import Sizes
from protocat.methods.dropout import Dropout
from protocat.methods.linear import WORTH_IT, WORTH_ROUNDING, linear
from tests.episodes import batch, method


def error(values, exact):
    return float(((values - exact).norm() / exact.norm()).detach())


@pytest.mark.parametrize(
    "name", ["protocat", "protocat-released", "protocat-plus", "protocat-plus-released"]
)
@pytest.mark.parametrize("dim", [8, 264])
def test_heads(name, dim):
    sizes = Sizes(6, 3, dim)
    model, episode = method(name, sizes=sizes), batch(count=1, sizes=sizes)
    assert_close(model(episode)[0], plain.head(model, episode))


def test_wide_projections_and_their_gradients(monkeypatch):
    monkeypatch.setattr("protocat.methods.linear.IS_AMD", True)
    torch.manual_seed(0)
    x, weight, bias = (
        torch.randn(shape, requires_grad=True) for shape in [(3, 100, 256), (300, 256), (300,)]
    )
    assert x.numel() * len(weight) >= WORTH_IT
    results = [project(x.transpose(0, 1), weight, bias) for project in (linear, F.linear)]
    assert_close(*results, atol=1e-3, rtol=1e-4)
    assert_close(*(torch.autograd.grad(y.square().mean(), [x, weight, bias]) for y in results))


def test_the_widest_projections_train_to_within_the_rounding_of_bfloat16():
    torch.manual_seed(0)
    x, weight = (torch.randn(1024, 1024, requires_grad=True) for _ in range(2))
    assert x.numel() * len(weight) >= WORTH_ROUNDING
    ours, exact = (project(x, weight) for project in (linear, F.linear))
    gradients = (torch.autograd.grad(y.square().mean(), weight)[0] for y in (ours, exact))
    assert error(ours, exact) < 0.01 and error(*gradients) < 0.01
    with torch.no_grad():
        assert error(linear(x, weight), exact) < 1e-5


def test_quick_products_lose_no_precision_and_leave_none_lost():
    torch.manual_seed(0)
    left, right = torch.randn(2, 4, 200, 300)
    with quick_products():
        assert error(left @ right.mT, left.double() @ right.double().mT) < 1e-5
    assert ONEDNN.fp32_precision == "none"


@pytest.mark.parametrize(("stream", "shape"), [("video", (7, 88, 88)), ("audio", (4480,))])
@pytest.mark.parametrize("backend", ["lstm", "gru", "mstcn"])
def test_stored_embeddings_are_near_those_of_eager_float32(monkeypatch, stream, shape, backend):
    torch.manual_seed(0)
    encoder = Encoder(stream, EncoderConfig((16, 32), backend=backend, hidden=16), 7).eval()
    clips = torch.rand(5, *shape)
    exact = plain.PlainEncoder(encoder)(clips)
    assert error(*encoded(encoder, Embeddings(clips)), exact) < 1e-5
    monkeypatch.setattr(embedding, "LARGE_ENCODER", 0)
    assert error(*encoded(encoder, Embeddings(clips)), exact) < 0.02


def test_a_users_encoder_gets_float32_on_any_cpu(monkeypatch, tmp_path):
    monkeypatch.setattr(embedding, "LARGE_ENCODER", 0)
    (file := tmp_path / "own.py").write_text(
        "from protocat.encoders.base import Frontend\n"
        "class Own(Frontend):\n"
        "    def __init__(self, config, frames): super().__init__(1, 1)\n"
        "    def forward(self, sound): return sound[:, None] @ sound[..., None]\n"
    )
    sound = torch.rand(3, 640, generator=torch.Generator().manual_seed(0))
    encoder = Encoder("audio", EncoderConfig(model=f"{file}:Own"), 1)
    for own in (encoder, OwnEncoder(encoder.frontend)):
        (values,) = encoded(own, Embeddings(sound))
        assert_close(values.flatten(), sound.square().sum(dim=1))


@given(st.integers(1, 8), st.integers(8, 40))
def test_downscaling_is_average_pooling(factor, side):
    video = torch.rand(2, 3, side, side, generator=torch.Generator().manual_seed(0))
    assert_close(downscaled(video, factor), F.avg_pool2d(video, factor))


@pytest.mark.parametrize("factor", [1, 2, 4, 8])
def test_framing_that_varies_by_nothing_is_downscaling(monkeypatch, factor):
    for name in ("ZOOM", "TURN", "SHIFT"):
        monkeypatch.setattr(pictures, name, 0)
    video = torch.rand(2, 3, 88, 88, generator=torch.Generator().manual_seed(0))
    varied = pictures.varied_framing(video, factor)
    assert_close(varied, F.avg_pool2d(video, factor), atol=1e-4, rtol=0)


@pytest.mark.parametrize("share", [0.1, 0.3, 0.5])
def test_dropout_drops_its_share_independently_and_keeps_the_mean(share):
    torch.manual_seed(0)
    ones = torch.ones(1001, 403)
    kept = Dropout(share)(ones)
    assert_close(kept.unique(), torch.tensor([0, 1 / (1 - share)]))
    dropped = (kept == 0).flatten()[:400_000].view(-1, 4).float()  # the draws from one number
    assert_close(dropped.mean(dim=0), torch.full([4], share), atol=0.01, rtol=0)
    assert_close(dropped.T.corrcoef(), torch.eye(4), atol=0.02, rtol=0)
    assert torch.equal(Dropout(share).eval()(ones), ones)


def test_the_stacked_stem_is_the_3d_convolution():
    torch.manual_seed(0)
    encoder, video = Encoder("video", EncoderConfig((4, 8), hidden=4), 7), torch.rand(2, 7, 88, 88)
    encoder(video)
    assert_close(for_inference(encoder)(video), plain.PlainEncoder(encoder).eval()(video))


def test_preparation(tmp_path):
    synthetic.write_clip(path := tmp_path / "BAMUS/train/BAMUS_00001.mp4")
    plain.prepare(path, tmp_path / "clip.pkl")
    theirs = pickle.loads((tmp_path / "clip.pkl").read_bytes())
    ours = reader.open_source(tmp_path, path, CROPPING)(None).clip
    video = np.stack([plain.cv2.imdecode(frame, 0) for frame in theirs["video"]])
    assert np.abs(video.astype(int) - ours.video).mean() < 2
    np.testing.assert_allclose(ours.audio[:18_560] / 32768, theirs["audio"][:18_560], atol=1e-3)

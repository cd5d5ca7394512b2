"""The fast paths give what the plain ones give."""

import pickle

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from benchmarks import plain
from benchmarks.data import CROPPING
from pipeline_steps.corpora.demo import synthetic
from pipeline_steps.corpora.lrw import reader
from protocat.config import EncoderConfig
from protocat.encoders import Encoder, for_inference
from protocat.methods.base import Sizes
from protocat.methods.linear import WORTH_IT, linear
from tests.episodes import batch, method


@pytest.mark.parametrize(
    "name", ["protocat", "protocat-released", "protocat-plus", "protocat-plus-released"]
)
@pytest.mark.parametrize("dim", [8, 264])
def test_heads(name, dim):
    sizes = Sizes(6, 3, dim)
    model, episode = method(name, sizes=sizes), batch(count=1, sizes=sizes)
    assert_close(model(episode)[0], plain.head(model, episode))


def test_wide_projections_and_their_gradients():
    torch.manual_seed(0)
    x, weight, bias = (
        torch.randn(shape, requires_grad=True) for shape in [(3, 100, 256), (300, 256), (300,)]
    )
    assert x.numel() * len(weight) >= WORTH_IT
    results = [project(x.transpose(0, 1), weight, bias) for project in (linear, F.linear)]
    assert_close(*results, atol=1e-3, rtol=1e-4)
    assert_close(*(torch.autograd.grad(y.square().mean(), [x, weight, bias]) for y in results))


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

"""The pipeline's video encoder that sound teaches."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from pipeline_steps.corpora.tables import Row
from pipeline_steps.store.shards import StoredClip
from pipeline_steps.train import distil
from protocat.errors import InputError
from protocat.media.clip import Clip
from protocat.recognition.bundle import Bundle
from protocat.training.distillation import recipe_for
from protocat.weights import read_weights


@pytest.mark.parametrize("seed", range(20))
def test_no_frame_of_another_word_is_taught(seed):
    rng = np.random.default_rng(seed)
    clips = [StoredClip("", "", "", None, 0, int(n), "", "") for n in rng.integers(60, size=4)]
    spans = [(start, start + rng.uniform(0.1, 0.4)) for start in rng.uniform(0, 3, 2)]
    runs = distil.allowed_frames(clips, range(13), [Row("", "", "", None, *s) for s in spans])
    milliseconds = {
        n for start, end in spans for n in range(int(1000 * start), int(1000 * end) + 1)
    }
    allowed = {c.first + n for c in clips for n in range(13)} - {n // 40 for n in milliseconds}
    in_a_run = {n + k for n in allowed if allowed >= set(range(n, n + 4)) for k in range(4)}
    assert {int(n) for run in runs for n in run} == in_a_run
    assert all((np.diff(run) == 1).all() for run in runs)


def test_distilled_lips_serve_the_methods_and_the_exported_model(bare, monkeypatch):
    def brief(frames):
        return replace(recipe_for(frames)[0], epochs=2), 64

    monkeypatch.setattr(distil, "recipe_for", brief)
    monkeypatch.setattr(distil, "MOST_FRAMES", 400)
    bare.set(video={"model": "lips"}, methods=["protonet"], modalities=["video"])
    (job,) = [job for job in bare.made("runs", "model") if job.rule in ("distil", "pretrain")]
    taught = read_weights(bare / job.folder / "encoder.safetensors", "encoders.")
    assert taught["frontend.projection.norm.num_batches_tracked"] == 8

    bundle = Bundle(shutil.copytree(bare / "results/models/demo", bare / "mine"))
    exported = read_weights(bare / "mine/video.safetensors", "encoders.video.")
    assert all(torch.equal(exported[name], taught[name]) for name in taught)
    clip = Clip(np.ones((bundle.frames, 96, 96), np.uint8), None)
    assert bundle.model("video").embed([clip])["video"].shape == (1, bundle.frames, 256)

    with pytest.raises(InputError, match=r"video\.fine_tune"):
        bare.made("runs", video={"model": "lips", "fine_tune": True})

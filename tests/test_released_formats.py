"""What users stored with an earlier release opens whole.

The bundle is a tiny `protocat-robust` on synthetic clips, with two enrolled words. Release 0.1.0
wrote it, and answers.json, its probabilities for each pairing of the stored lips and sounds.
Its temperature was raised to 5, so that no probability is 0 or 1.
"""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest

from protocat.media.clip import Clip
from protocat.recognition import Recogniser, vocabulary


@pytest.fixture
def released(tmp_path):
    with tarfile.open(Path(__file__).with_name("released") / "bundle-format-1.tar.xz") as archive:
        archive.extractall(tmp_path / "released", filter="data")
    return tmp_path / "released"


def answers(folder):
    model, stored = Recogniser(folder), vocabulary.read(folder)
    clips = [Clip(a.arrays["video"], b.arrays["audio"]) for a in stored for b in stored]
    classifier = model.classifier(["audio", "video"], folder)
    return classifier.probabilities([model.bundle.window(clip, stored[0].centre) for clip in clips])


def test_a_format_1_bundle_gives_the_answers_that_it_gave(released):
    assert Recogniser(released).words() == {"hello": 1, "good day": 2}
    wanted = json.loads((released / "answers.json").read_text())
    np.testing.assert_allclose(answers(released), wanted, atol=1e-4)


def test_a_format_1_bundle_learns_more_words(released, shared):
    model, plain = Recogniser(released), shared / "recordings/plain.mp4"
    model.enroll("two", plain, 1.76)
    assert {"hello", "good day", "two"} <= dict(model.predict(plain, 1.76, top=99).top).keys()


def test_its_words_move_to_a_model_that_reads_both_depths(released, copy):
    copy.set(methods=["protocat-robust"], modalities="audio-visual")
    copy.snakemake("results/models/demo/model.json")
    current = (copy / "results/models/demo").rename(copy / "my model")
    Recogniser(current).adopt(released)
    assert Recogniser(current).words() == {"hello": 1, "good day": 2}
    widths = [
        vocabulary.read(f)[0].arrays["audio-visual/audio"].shape[-1] for f in (released, current)
    ]
    assert widths == [8, 16]
    np.testing.assert_allclose(answers(current).sum(axis=1), 1, rtol=1e-5)

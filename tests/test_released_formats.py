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
from tests.recordings import write_take


def unpack_released(folder):
    with tarfile.open(Path(__file__).with_name("released") / "bundle-format-1.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture
def released(tmp_path):
    return unpack_released(tmp_path / "released")


def answers(folder):
    model, stored = Recogniser(folder), vocabulary.read(folder)
    clips = [Clip(a.clip.video, b.clip.audio) for a in stored for b in stored]
    classifier = model.classifier(["audio", "video"], folder)
    return classifier.probabilities([model.bundle.window(clip, stored[0].centre) for clip in clips])


def test_a_format_1_bundle_gives_the_answers_that_it_gave(released):
    assert Recogniser(released).words() == {"hello": 1, "good day": 2}
    wanted = json.loads((released / "answers.json").read_text())
    np.testing.assert_allclose(answers(released), wanted, atol=1e-4)


def test_a_format_1_bundle_learns_more_words(released, tmp_path):
    model, take = Recogniser(released), write_take(tmp_path / "two.mp4", "two")
    model.enroll("two", take)
    assert {"hello", "good day", "two"} <= dict(model.predict(take, top=99).top).keys()

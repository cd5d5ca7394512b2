"""What is fitted on validation words, checked on a scorer whose confidence is known."""

import numpy as np
import pytest
import torch

from protocat.config import EpisodeShape
from protocat.data.episodes import Sampler
from protocat.recognition.calibration import calibrate

BASE, WORDS, SHAPE = 4, 10, EpisodeShape(ways=3, shots=1, queries=5)
LABELS = np.repeat(np.arange(WORDS), 30)


def draw(shape, seed=0):
    return Sampler(LABELS, BASE, shape, "test").draw(100, np.random.default_rng(seed))


def logits(episodes, scale=1.0, lead=4.0, handicap=0.0):
    """Noise, in which the word said stands out if it has a column. New words lose `handicap`."""
    columns = np.hstack([np.tile(np.arange(BASE), (len(episodes), 1)), episodes.words])
    said = LABELS[episodes.query][:, :, None] == columns[:, None]
    noise = np.random.default_rng(episodes.query.sum()).normal(size=said.shape)
    scores = lead * said + noise - handicap * (columns[:, None] >= BASE)
    return torch.from_numpy(scale * scores).float()


@pytest.mark.parametrize(("scale", "lead"), [(0.2, 4), (1, 4), (20, 4), (5, 10)])
def test_the_fitted_threshold_accepts_known_words_and_rejects_unknown_ones(scale, lead):
    """With a lead of 10, validation has no errors."""
    fitted = calibrate(draw, lambda episodes: logits(episodes, scale, lead), SHAPE, most_shots=2)
    fresh = draw(EpisodeShape(ways=5, shots=1, queries=5), seed=1)
    enrolled = logits(fresh, scale, lead)[..., :-2]
    confidence = fitted.probabilities(enrolled, [1] * 3).max(dim=-1).values.numpy()
    accepted, known = confidence >= fitted.threshold, fresh.targets < BASE + 3
    assert accepted[known].mean() > 0.75
    assert accepted[~known].mean() < 0.25


def test_the_temperature_and_the_bias_undo_what_was_done_to_the_logits():
    fitted = calibrate(draw, lambda episodes: logits(episodes, 8, handicap=2), SHAPE, most_shots=3)
    assert fitted.shots == [1, 2, 3]
    assert fitted.biases == pytest.approx([8 * 2] * 3, abs=6)
    # Where the right logit leads by 4 in unit noise, the log-likelihood is 4 times the logit.
    assert fitted.temperature == pytest.approx(8 / 4, rel=0.3)

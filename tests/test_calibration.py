"""What is fitted on validation words, checked on a scorer whose confidence is known."""

from functools import partial

import numpy as np
import pytest
import torch

from protocat.config import EpisodeShape
from protocat.data.episodes import Sampler
from protocat.recognition.calibration_fit import LEFT_OUT, calibrate, trial_of

BASE, WORDS = 4, 60
LABELS = np.repeat(np.arange(WORDS), 30)


def logits(episodes, scale=1.0, lead=4.0, handicap=0.0):
    """Noise, in which the word said stands out if it has a column. New words lose `handicap`."""
    columns = np.hstack([np.tile(np.arange(BASE), (len(episodes), 1)), episodes.words])
    said = LABELS[episodes.query][:, :, None] == columns[:, None]
    noise = np.random.default_rng(episodes.query.sum()).normal(size=said.shape)
    scores = lead * said + noise - handicap * (columns[:, None] >= BASE)
    return torch.from_numpy(scale * scores).float()


def trial(scorer, ways=3, shots=1, seed=0, episodes=100, queries=5, has_base=True):
    sampler = Sampler(LABELS, BASE, EpisodeShape(ways + LEFT_OUT, shots, queries), "test")
    return trial_of(sampler.draw(episodes, np.random.default_rng(seed)), scorer, has_base)


def answers(fitted, fresh):
    return fresh.scaled(fitted).softmax(dim=-1)[:, :-1].max(dim=-1)


@pytest.mark.parametrize(("scale", "lead"), [(0.2, 4), (1, 4), (20, 4), (5, 10)])
def test_the_fitted_threshold_accepts_known_words_and_rejects_unknown_ones(scale, lead):
    """With a lead of 10, validation has no errors."""
    scorer = partial(logits, scale=scale, lead=lead)
    fitted, fresh = calibrate([trial(scorer)]), trial(scorer, seed=1)
    accepted = (answers(fitted, fresh).values >= fitted.threshold).float()
    assert accepted[fresh.kinds < 2].mean() > 0.85
    assert accepted[fresh.kinds == 2].mean() < 0.15


def test_the_temperature_and_the_bias_undo_what_was_done_to_the_logits():
    scorer = partial(logits, scale=8, handicap=2)
    fitted = calibrate([trial(scorer, shots=shots) for shots in (1, 2, 3)])
    assert fitted.shots == [1, 2, 3]
    assert fitted.biases == pytest.approx([8 * 2] * 3, abs=3)
    # Where the right logit leads by 4 in unit noise, the log-likelihood is 4 times the logit.
    assert fitted.temperature == pytest.approx(8 / 4, rel=0.3)


@pytest.mark.parametrize("ways", [1, 5, 50])
def test_probabilities_mean_what_they_say_with_any_number_of_words(ways):
    scorer = partial(logits, lead=3)
    fitted = calibrate([trial(scorer, has_base=False)])
    fresh = trial(scorer, ways, seed=1, episodes=600 // ways, has_base=False)
    confidence, guesses = answers(fitted, fresh)
    weights = 1 / fresh.kinds.bincount()[fresh.kinds]  # as many unknown words as known ones
    for low, high in [(0, 0.4), (0.4, 0.8), (0.8, 1)]:
        within = weights * ((confidence > low) & (confidence <= high))
        came_true = (guesses == fresh.targets).float()
        assert abs((confidence - came_true) @ within / within.sum()) < 0.08


@pytest.mark.parametrize("seed", range(5))
def test_a_handful_of_clips_cannot_make_new_words_swallow_the_old(seed):
    scorer = partial(logits, lead=8)
    fitted = calibrate([trial(scorer, ways=1, seed=seed, episodes=1, queries=1)])
    fresh = trial(scorer, seed=9)
    confidence, guesses = answers(fitted, fresh)
    assert (guesses == fresh.targets)[fresh.kinds < 2].float().mean() > 0.95
    assert confidence.mean() < 0.95


def test_takes_that_agree_well_raise_the_bar():
    """Half the users match their own takes by 8, and other words by 4 less, as the rest do."""

    def same_voice(episodes):
        return logits(episodes) + 4

    trials = [trial(scorer, shots=3, has_base=False) for scorer in (logits, same_voice)]
    fitted = calibrate(trials)
    for scorer in (logits, same_voice):
        fresh = trial(scorer, shots=3, seed=1, has_base=False)
        accepted = (answers(fitted, fresh).values >= fitted.threshold).float()
        assert accepted[fresh.kinds == 1].mean() > 0.85
        assert accepted[fresh.kinds == 2].mean() < 0.15

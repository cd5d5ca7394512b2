import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pipeline_steps.publish.scores import Score, differences, interval, spread
from protocat.config import EpisodeShape
from protocat.data.conditions import Corrupted, mixed
from protocat.data.embedding import Embeddings
from protocat.data.episodes import PADDING, Draw, Sampler
from protocat.evaluation.metrics import confusions, fit_bias
from protocat.evaluation.scoring import outcome_of
from protocat.training.tuning import Choice, tune


@given(
    counts=st.lists(st.integers(4, 9), min_size=7, max_size=10),
    shape=st.builds(EpisodeShape, st.integers(1, 3), st.integers(1, 3), st.integers(1, 6)),
    role=st.sampled_from(["test", "generalised", "novel"]),
    seed=st.integers(0, 99),
)
def test_episodes_are_labelled_rightly_and_never_ask_about_a_support(counts, shape, role, seed):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    draw = Sampler(labels, 4, shape, role).draw(4, rng)
    for words, support, query, targets in zip(*vars(draw).values(), strict=True):
        real = targets != PADDING
        columns = {"test": np.r_[0:4, words], "generalised": np.arange(4), "novel": words}[role]
        assert len(set(words)) == shape.ways
        assert ((words >= 4) == (role == "test")).all()
        assert np.array_equal(labels[support], words.repeat(shape.shots))
        assert np.array_equal(labels[query[real]], columns[targets[real]])
        assert len(set(support)) == len(support)
        assert not set(support) & set(query[real])
        if role == "test":
            novel = sum(min(counts[word] - shape.shots, shape.queries) for word in words)
            assert ((targets >= 4).sum(), real.sum()) == (novel, 2 * novel)


def test_base_words_are_drawn_evenly_and_absent_ones_never():
    labels = np.repeat([0, 2, 3], [100, 4, 9])
    targets = (
        Sampler(labels, 3, EpisodeShape(1, 1, 8), "test")
        .draw(200, np.random.default_rng(0))
        .targets
    )
    assert np.bincount(targets.ravel()) / targets.size == pytest.approx(
        [0.25, 0, 0.25, 0.5], abs=0.03
    )


def outcome(guesses, targets):
    targets = np.array(targets)
    draw = Draw(np.full((len(targets), 1), 2), np.zeros((len(targets), 1), int), targets, targets)
    return outcome_of(torch.eye(3)[torch.tensor(guesses)], draw)


def test_the_h_mean_is_taken_in_each_episode_and_ignores_padding():
    scored = outcome([[0, 1, 2, 0, 0], [1, 0, 2, 2, 0]], [[0, 1, 2, 2, PADDING]] * 2)
    assert scored.means() == pytest.approx({"base": 50, "novel": 75, "h_mean": 100 / 3})
    assert confusions(scored, np.arange(3)) == [(0, 1, 50.0), (1, 0, 50.0), (2, 0, 25.0)]


@given(st.integers(0, 99), st.floats(-3, 3))
def test_a_bias_trades_base_for_novel_accuracy_and_calibration_finds_it(seed, shift):
    rng = np.random.default_rng(seed)
    draw = Sampler(np.repeat(np.arange(8), 6), 4, EpisodeShape(3, 1, 5), "test").draw(20, rng)
    logits = (
        torch.from_numpy(rng.normal(0, 0.1, (*draw.targets.shape, 7))) + torch.eye(7)[draw.targets]
    )
    logits[..., :4] += shift
    scored = outcome_of(logits, draw)
    assert np.array_equal(scored.predictions(), logits.argmax(dim=-1))
    base, novel = np.array(
        [list(scored.means(bias).values())[:2] for bias in np.linspace(-5, 5, 21)]
    ).T
    assert (np.diff(base) <= 0).all()
    assert (np.diff(novel) >= 0).all()
    assert scored.means(fit_bias(scored))["h_mean"] > 99


def test_logits_that_are_not_finite_give_no_score():
    with pytest.raises(FloatingPointError):
        outcome_of(torch.full((1, 1, 3), torch.nan), outcome([[0]], [[0]]).draw)


def test_intervals_are_students_and_differences_are_paired():
    values = np.array([60.0, 70, 83])
    assert interval(values) == pytest.approx(
        np.diff(stats.t.interval(0.95, 2, scale=stats.sem(values)))[0] / 2
    )

    def score(name, means):
        about = {"corpus": "grid", "modality": "audio", "method": name}
        return Score(
            [about | {"h_mean": m, "h_mean_calibrated": m} for m in means], [{"h_mean": values}] * 3
        )

    gap = differences([score("a", values + 2), score("b", values)])[0]
    assert (gap["h_mean"], gap["h_mean_ci95"], gap["interval_over"]) == (2, 0, "repeats")
    assert spread(score("b", values))["sd_over_repeats"] == pytest.approx(values.std(ddof=1))


def test_tuning_keeps_to_its_budget_and_returns_its_best():
    best, tried = tune(lambda choice: -abs(np.log(choice.temperature / 16)), 5)
    assert (best, len(tried)) == (Choice(16, 1), 5)
    assert tune(None, 0) == (Choice(), {})


@pytest.mark.parametrize("decibels", [10, 0, -5])
def test_noise_is_mixed_at_the_stated_ratio(decibels):
    speech, noise = np.random.default_rng(0).normal(size=(2, 50_000)) * [[300], [7]]
    gains = np.linalg.lstsq(np.c_[speech, noise], mixed(speech, noise, decibels))[0]
    assert 20 * np.log10(gains[0] * speech.std() / (gains[1] * noise.std())) == pytest.approx(
        decibels, abs=0.05
    )


def test_corruption_is_fixed_by_the_row_and_babble_avoids_the_clips_own_recording():
    tones = np.sin(2 * np.pi * np.arange(1, 9)[:, None] * np.arange(4000) / 400) * 1000
    clips = Embeddings(torch.from_numpy(tones.astype(np.int16)))
    noisy = Corrupted(clips, "babble0", clips, np.array([0, 0, 1, 2, 3, 4, 5, 6]))
    assert torch.equal(noisy.read(np.array([3, 0]))[1], noisy.read(np.array([0]))[0])
    strengths = np.abs(np.fft.rfft(noisy.read(np.array([0]))[0].numpy()))[10:90:10]
    assert (strengths > strengths.max() / 100).tolist() == [True, False, *[True] * 6]
    late = Corrupted(clips, "late-audio", clips).read(np.array([2]))[0]
    assert torch.equal(late[1920:], clips.values[2, :-1920])

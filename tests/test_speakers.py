"""Episodes that know who is speaking."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from protocat.config import EpisodeShape
from protocat.data.episodes import PADDING, Sampler
from protocat.errors import InputError

BASE, WORDS = 4, 9


def corpus(speakers, takes, share=1.0, seed=0):
    """Each speaker says each word `takes` times, and `share` of those clips are kept."""
    rng = np.random.default_rng(seed)
    labels, who, _ = np.indices((WORDS, speakers, takes)).reshape(3, -1)
    kept = rng.permutation(len(labels))[: round(share * len(labels))]
    return labels[kept], who[kept]


def episodes(labels, who, shape, role="test"):
    draw = Sampler(labels, BASE, shape, role, who).draw(20, np.random.default_rng(0))
    for words, support, query, targets in zip(*vars(draw).values(), strict=True):
        assert np.array_equal(labels[support], np.repeat(words, shape.shots))
        yield words, support, query[targets != PADDING], targets[targets != PADDING]


@given(st.integers(2, 6), st.integers(1, 3), st.sampled_from(["test", "generalised", "novel"]))
def test_by_default_nobody_who_gives_a_support_gives_a_query(speakers, shots, role):
    labels, who = corpus(speakers, takes=3)
    for words, support, query, _ in episodes(labels, who, EpisodeShape(3, shots, 2), role):
        assert set(who[support]).isdisjoint(who[query])
        assert len(query) == (6 if role == "novel" else 12)
        assert set(words) <= set(labels[query])


@given(st.integers(3, 8), st.floats(0.3, 0.9), st.integers(0, 99))
def test_with_gaps_a_words_queries_are_still_by_others_than_its_supports(speakers, share, seed):
    labels, who = corpus(speakers, 2, share, seed)
    assume(all(len(set(who[labels == word])) > 1 for word in range(WORDS)))
    for words, support, query, targets in episodes(labels, who, EpisodeShape(4, 1, 3)):
        for way, word in enumerate(words):
            own = query[targets == BASE + way]
            assert set(labels[own]) == {word}
            assert who[support[way]] not in who[own]
        assert np.array_equal(labels[query[targets < BASE]], targets[targets < BASE])


def test_same_takes_a_whole_episode_from_one_person_and_everyone_gets_a_turn():
    labels, who = corpus(speakers=3, takes=4)
    drawn = list(episodes(labels, who, EpisodeShape(3, 2, 5, "same")))
    voices = [set(who[support]) | set(who[query]) for _, support, query, _ in drawn]
    assert {tuple(some) for some in voices} == {(0,), (1,), (2,)}
    assert all(set(support).isdisjoint(query) for _, support, query, _ in drawn)


def test_any_mixes_them_and_is_what_one_speaker_gets():
    labels, who = corpus(speakers=2, takes=4)
    mixed = list(episodes(labels, who, EpisodeShape(3, 1, 4, "any")))
    assert all(set(who[support]) & set(who[query]) for _, support, query, _ in mixed)
    alone = episodes(labels, np.zeros_like(who), EpisodeShape(3, 1, 4))
    assert all(np.array_equal(a[2], b[2]) for a, b in zip(mixed, alone, strict=True))


@pytest.mark.parametrize(
    ("speakers", "takes", "pairing", "message"),
    [(1, 5, "different", "from different people"), (5, 1, "same", "from the same person")],
)
def test_a_pairing_that_the_clips_cannot_give_is_refused(speakers, takes, pairing, message):
    labels, who = corpus(speakers, takes)
    with pytest.raises(InputError, match=message):
        Sampler(labels, BASE, EpisodeShape(3, 1, 2, pairing), "test", who)

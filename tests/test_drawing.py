"""The split of a user's corpus, drawn from made-up catalogues."""

import random
from collections import defaultdict
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline_steps.corpora.drawing import draw
from pipeline_steps.corpora.tables import PARTS
from pipeline_steps.prepare.overlap import disjoint
from pipeline_steps.specs.prepare import SplitClasses
from pipeline_steps.store.shards import Catalogue, StoredClip
from pipeline_steps.store.starting_model import Seen, speaker_mark, word_mark
from protocat.errors import InputError

FRAMES = 13


def talks(speakers, takes, gap=FRAMES, seed=0):
    """Each speaker has one recording, with `gap` frames from one of ten words to the next."""
    rng, clips = random.Random(seed), []
    for speaker in map(str, range(speakers)):
        for n, word in enumerate(rng.sample(list("abcdefghij") * takes, 10 * takes)):
            name = f"{speaker}/{n}"
            clips.append(StoredClip(name, word, speaker, speaker, 0, n * gap, speaker, name))
    return clips


def drawn(clips, parts=None, split=0, seen=None, **options):
    """The draw, and its clips by part."""
    selection = {"novel_share": 0.2} | options
    spec = SplitClasses(corpus="manifest", selection=selection, split=split, stored=False)
    by_id = {clip.id: clip for clip in clips}
    result = draw(Catalogue([], by_id, {"parts": parts}, FRAMES), spec, seen or Seen())
    return result, {part: [by_id[c] for c, p in result.clips if p == part] for part in PARTS}


@given(st.integers(1, 9), st.integers(30, 50), st.sampled_from([6, 9, 13]), st.integers(0, 99))
def test_parts_share_no_new_word_or_held_out_speaker_and_few_frames(speakers, takes, gap, seed):
    result, parts = drawn(talks(speakers, takes, gap, seed), split=seed)
    places = defaultdict(set)
    kept = disjoint(parts, FRAMES)
    assert sum(map(len, kept.values())) >= 0.88 * len(result.clips)
    for part, clips in kept.items():
        for clip in clips:
            places[clip.word].add(part)
            places[clip.speaker].add(part)
    assert sorted(result.novel.values()) == ["test", "test", "val", "val"]
    for word in "abcdefghij":
        assert places[word] == ({result.novel[word]} if word in result.novel else set(PARTS))
    assert result.by_speaker == (speakers >= 6)
    if result.by_speaker:
        assert all(len(places[str(speaker)]) == 1 for speaker in range(speakers))


def test_words_that_are_apart_are_all_used_and_copies_stay_together():
    clips = talks(1, 5)
    clips += [replace(clip, id=f"{clip.id} copy", recording=clip.id) for clip in clips]
    result, parts = drawn(clips)
    assert [len(parts[part]) for part in PARTS] == [36, 32, 32]
    places = dict(result.clips)
    assert all(places[clip.id] == places[clip.content] for clip in clips)


def test_rare_words_do_not_cost_training_its_common_ones():
    clips = talks(8, 2)
    clips += [replace(c, id=f"r{c.id}", word=c.id, recording=c.id, content=c.id * 2) for c in clips]
    result, parts = drawn(clips)
    assert len({clip.word for clip in parts["train"]}) == 6
    assert "160 words were left out" in result.notes[1]


def test_speakers_are_held_out_as_asked_or_the_reason_is_given():
    assert drawn(talks(3, 4), held_out="speakers")[0].by_speaker
    assert not drawn(talks(8, 4), held_out="clips")[0].by_speaker
    assert "not held out: that takes 6, and there are 3" in drawn(talks(3, 4))[0].notes[0]
    with pytest.raises(InputError, match="needs three of them, and there are 2"):
        drawn(talks(2, 4), held_out="speakers")


def test_what_a_starting_model_has_learnt_stays_in_training():
    marks = {speaker_mark("manifest", s) for s in "0123"} | set(map(word_mark, "abcdef"))
    result, parts = drawn(talks(8, 2), seen=Seen({"train": marks, "val": set()}))
    assert {clip.speaker for clip in parts["train"]} == set("0123")
    assert set(result.novel) == set("ghij")


def test_given_parts_and_their_new_words_are_honoured():
    clips = talks(3, 3)
    parts = {clip.id: PARTS[int(clip.speaker)] for clip in clips}
    result, _ = drawn(clips, parts)
    assert set(result.clips) < set(parts.items())
    assert result.by_speaker

    novel = {"a": "val", "b": "test", "c": "test", "d": "test"}
    parts = {clip.id: novel.get(clip.word, parts[clip.id]) for clip in clips}
    result, _ = drawn(clips, parts)
    assert (dict(result.clips), result.novel, result.by_speaker) == (parts, novel, False)
    with pytest.raises(InputError, match="is in two of the given parts"):
        drawn(clips, parts, held_out="speakers")


def test_given_parts_that_overlap_or_lack_one_are_refused():
    clips = talks(3, 3, gap=9)
    parts = {clip.id: PARTS[int(clip.speaker)] for clip in clips}
    with pytest.raises(InputError, match=r"0/1 \(train\) and 0/0 \(test\) .* overlap"):
        drawn(clips, parts | {"0/0": "test"})
    with pytest.raises(InputError, match="no clip has the part val"):
        drawn(clips, {clip: part.replace("val", "test") for clip, part in parts.items()})

"""The starter model as users meet it, with the real Whisper and real voices."""

import io
import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.signal import resample_poly

from protocat.errors import InputError
from protocat.media.clip import Clip, cut, to_wav
from protocat.media.decode import whole_sound
from protocat.methods import dtw
from protocat.recognition import Recogniser, vocabulary
from tests.commands import protocat
from tests.test_hub_encoders import saved
from tests.test_released_formats import unpack_released

WORDS = ["close", "nine", "record", "rotate", "three"]  # validation words, and speakers
SPEAKER, STRANGER = 2, 7


@pytest.fixture(scope="module")
def empty(tmp_path_factory):
    folder = tmp_path_factory.mktemp("starter") / "a model"
    assert "protocat enroll '" in protocat("new", folder)
    return folder


@pytest.fixture
def model(empty, tmp_path):
    return shutil.copytree(empty, tmp_path / "model")


@pytest.fixture
def said(shared):
    def path(word, take=1, speaker=SPEAKER):
        return shared / f"voices/arabic-commands/{word}/{speaker:08}_NO_{take:02}.opus"

    return path


def test_a_folder_of_takes_teaches_words_to_anyone_and_the_rest_is_unknown(model, said, tmp_path):
    for word in WORDS:
        (tmp_path / "takes" / word).mkdir(parents=True)
        shutil.copy(said(word), tmp_path / "takes" / word)
    (tmp_path / "takes/three/broken.wav").write_text("not a recording")
    (tmp_path / "takes/three/notes.txt").touch()
    output = protocat("enroll", model, "--folder", tmp_path / "takes", fails=True)
    assert all(part in output for part in ("broken.wav", "notes.txt: passed over", "5 words"))

    def answers(words):
        files = (said(word, 2, speaker) for word in words for speaker in (STRANGER, 8, 12, 21))
        lines = protocat("predict", model, *files, "--json").splitlines()
        return np.reshape([json.loads(line)["word"] for line in lines], (len(words), -1)).T

    assert np.mean(answers(WORDS) == WORDS) >= 0.85
    # None rhymes with an enrolled word, as "zoom-in" does with "rotate" in Arabic.
    assert np.mean(answers(["yes", "previous", "backward", "left", "open"]) == "unknown") >= 0.85


def test_one_word_alone_does_not_answer_for_everything(model, said):
    recogniser = Recogniser(model)
    with pytest.raises(InputError, match="no enrolled word"):
        recogniser.predict(said("three"))
    recogniser.enroll("three", said("three"))
    answers = [recogniser.predict(said(word, 2)).word for word in WORDS]
    assert answers == ["unknown"] * 4 + ["three"]


def test_phrases_that_differ_in_one_word_are_told_apart(model, said):
    def phrase(words, take):
        return np.concatenate([whole_sound(said(word, take))[2000:-2000] for word in words.split()])

    recogniser = Recogniser(model)
    phrases = ["nine rotate record three", "nine close record three", "nine rotate record"]
    for words in phrases:
        recogniser.enroll(words, [phrase(words, 1), phrase(words, 2)])
    assert [recogniser.predict(phrase(words, 3)).word for words in phrases] == phrases


def test_a_time_picks_one_word_out_of_a_sentence(model, shared):
    def sentence(name):
        lines = (shared / f"grid/alignments/s1/{name}.align").read_text().splitlines()[1:-1]
        times = {word: (int(a) + int(b)) / 50_000 for a, b, word in map(str.split, lines)}
        return shared / f"grid/s1/{name}.mp4", times

    recogniser, (file, times) = Recogniser(model), sentence("bbaf2n")
    for word in ("blue", "two", "now"):
        assert "took one word" in recogniser.enroll(word, file, at=times[word])[0]
    other, other_times = sentence("lbak2p")
    for word in ("blue", "two"):
        assert recogniser.predict(other, at=other_times[word], threshold=0).word == word
    recogniser.enroll("all", file, at=times["two"], phrase=True)
    assert recogniser.predict(file).word == "all"


def test_arrays_and_file_objects_are_heard_as_their_file_is(model, said):
    recogniser, sound = Recogniser(model), whole_sound(said("nine", 2, STRANGER))
    recogniser.enroll("nine", (resample_poly(whole_sound(said("nine")) / 32768, 3, 1), 48_000))
    recogniser.enroll(
        "three", [io.BytesIO(said("three").read_bytes()), whole_sound(said("three", 2))]
    )
    assert recogniser.words() == {"nine": 1, "three": 2}
    wanted = recogniser.predict(said("nine", 2, STRANGER))
    assert (wanted.word, wanted.notes) == ("nine", [])
    for source in (sound, torch.from_numpy(sound / 32768)[None], io.BytesIO(to_wav(sound))):
        assert recogniser.predict(source).probability == pytest.approx(wanted.probability, abs=0.01)


def test_a_misfiled_take_is_found_listed_and_removed(model, said):
    for word in WORDS[:2]:
        assert "take" not in protocat("enroll", model, word, *(said(word, n) for n in (1, 2, 3)))
    assert "none confused" in protocat("check", model)
    wrong, odd = said("nine", 4), said("zoom-in")
    output = protocat("enroll", model, "close", wrong, odd)
    assert "take 4 of 'close' sounds like 'nine'" in output
    assert "take 5 of 'close' is unlike the others" in output
    findings = map(json.loads, protocat("check", model, "--json").splitlines())
    assert {finding["file"] for finding in findings} == {str(wrong), str(odd)}
    assert f"close, take 4: {wrong}" in protocat("words", model, "--takes")
    assert "takes 1 to 5" in protocat("forget", model, "close", "--take", 6, fails=True)
    for take in (5, 4):
        protocat("forget", model, "close", "--take", take)
    assert "6 takes of 2 words, and found none" in protocat("check", model)


def test_a_silent_take_is_refused_and_a_clipped_one_remarked(model, said):
    with pytest.raises(InputError, match="is silent"):
        Recogniser(model).enroll("hush", np.zeros(16_000))
    loud = whole_sound(said("three"))
    notes = Recogniser(model).enroll("three", np.clip(loud * (9.0 / loud.max()), -1, 1))
    assert "clips" in notes[0]


def test_words_move_from_a_released_model(model, said, tmp_path):
    old = Recogniser(unpack_released(tmp_path / "old"))
    for word in WORDS:
        sound = cut(whole_sound(said(word)), 0, 16_000)
        old.enroll(word, Clip(np.full((25, 96, 96), 99, np.uint8), sound))
    with vocabulary.editing(old.bundle.folder) as stored:  # as releases stored them
        stored[:] = [replace(example, speech=None) for example in stored]
    protocat("adopt", model, old.bundle.folder)
    assert Recogniser(model).words() == old.words()
    assert [Recogniser(model).predict(said(word, 2)).word for word in WORDS] == WORDS
    assert vocabulary.read(model)[0].clip.video is not None  # for lips that are learnt later


def test_a_new_model_replaces_nothing_and_takes_only_the_right_whisper(model, tmp_path):
    assert "exists already" in protocat("new", model, fails=True)
    assert "has no model.safetensors" in protocat(
        "new", tmp_path / "a", "--whisper", model, fails=True
    )
    saved(tmp_path / "other")
    assert "other/model.safetensors" in protocat(
        "new", tmp_path / "a", "--whisper", tmp_path / "other", fails=True
    )
    assert not (tmp_path / "a").exists()


def test_a_prediction_loads_no_slow_library(model, said):
    Recogniser(model).enroll("three", said("three"))
    command = sys.executable, "-X", "importtime", "-m", "pipeline_steps.cli", "predict"
    done = subprocess.run([*command, model, said("three", 2)], capture_output=True, text=True)
    assert ": three (" in done.stdout
    assert not {"transformers", "huggingface_hub", "scipy"} & set(done.stderr.split())


def test_a_check_after_each_change_compares_only_what_changed_and_equals_a_fresh_one(
    model, said, monkeypatch
):
    recogniser, rng = Recogniser(model), np.random.default_rng(0)
    for word in WORDS:
        recogniser.enroll(word, [said(word, take) for take in (1, 2, 3)])
    recogniser.check()
    pairs, likeness = [], dtw.likeness

    def counted(queries, takes):
        pairs.append(len(queries) * len(takes))
        return likeness(queries, takes)

    monkeypatch.setattr(dtw, "likeness", counted)
    ours = theirs = 0
    # Most go under a wrong word, or a new one, so that there are findings.
    for take in range(4, 11):
        recogniser.enroll(str(rng.choice([*WORDS, "new"])), said(rng.choice(WORDS), take))
        if take % 2:
            recogniser.forget_take(rng.choice(recogniser.takes()).id)
        pairs.clear()
        found, ours = recogniser.check(), ours + sum(pairs)
        pairs.clear()
        fresh, theirs = Recogniser(model).check(), theirs + sum(pairs)
        assert found == [
            replace(f, probability=pytest.approx(f.probability, abs=1e-4)) for f in fresh
        ]
    assert len(found) > 2
    assert ours < 0.7 * theirs

"""Teaching and recognising words, with a tiny model that the pipeline trains on generated takes."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from protocat.errors import InputError
from protocat.recognition import Recogniser, vocabulary
from tests.commands import protocat
from tests.projects import ROOT, Project, flip_a_byte
from tests.recordings import WORD_AT, ffmpeg, write_take
from tests.test_released_formats import unpack_released


@pytest.fixture
def model(tiny_model, tmp_path):
    return shutil.copytree(tiny_model, tmp_path / "my model")


@pytest.fixture
def take(tmp_path):
    """Makes a take that the model has not met. Seeds below 8 trained it."""
    return lambda word, seed=0: write_take(tmp_path / f"{word} {seed}.mp4", word, 8 + seed)


@pytest.fixture(scope="module")
def hello(tmp_path_factory):
    """A take, beside copies that each lack something."""
    path = write_take(tmp_path_factory.mktemp("takes") / "hello.mp4", "hello")
    for name, options in {
        "no-audio.mp4": ["-an", "-c:v", "copy"],
        "audio-only.wav": ["-vn"],
        "no-face.mp4": ["-vf", "drawbox=t=fill:c=gray", "-c:a", "copy"],
    }.items():
        ffmpeg("-i", path, *options, path.with_name(name))
    path.with_name("cut-off.mp4").write_bytes(path.read_bytes()[:5000])
    return path


@pytest.fixture
def taught(model, take):
    recogniser = Recogniser(model)
    recogniser.enroll("hello", [take("hello", seed) for seed in range(3)])
    return recogniser


def test_enrol_predict_list_and_forget_with_the_commands(model, hello, take):
    assert "1 clip." in protocat("enroll", model, "two words", hello, "--at", WORD_AT)
    files = take("hello"), hello.with_name("cut-off.mp4")
    output = protocat("predict", model, *files, "--json", "--threshold", 0, fails=True)
    good, bad = (json.loads(line) for line in output.splitlines() if line.startswith("{"))
    assert (good["word"], good["modality"], bad["word"]) == ("two words", "audio-visual", None)
    assert json.loads(protocat("words", model, "--json"))["enrolled"] == {"two words": 1}
    protocat("forget", model, "two words")
    assert Recogniser(model).words() == {}


def test_help_loads_no_heavy_library():
    command = sys.executable, "-X", "importtime", "-m", "pipeline_steps.cli", "--help"
    output = Project(ROOT).run(*command)
    assert "enroll" in output
    assert not {"torch", "numpy", "av"} & set(output.split())


@pytest.mark.parametrize("only", [None, "audio", "video"])
def test_one_take_teaches_a_word_and_the_old_words_stay(model, take, only):
    recogniser, new = Recogniser(model), ["hello", "goodbye", "thanks", "sorry"]
    for word in new:
        recogniser.enroll(word, take(word))
    for words in (new, recogniser.bundle.card["words"][:4]):
        right = [
            recogniser.predict(take(word, seed), threshold=0, only=only).word == word
            for word in words
            for seed in (1, 2, 3)
        ]
        assert np.mean(right) > 0.5  # chance is 1 in 16


def test_the_fitted_threshold_passes_taught_words_and_calls_others_unknown(taught, take):
    known = [taught.predict(take("hello", seed)).word for seed in range(3, 15)]
    strange = [taught.predict(take(f"stranger {number}")) for number in range(12)]
    unsure = [answer for answer in strange if answer.word == "unknown"]
    assert known.count("hello") > 6
    assert len(unsure) > 6
    assert all(answer.top[0][1] == answer.probability for answer in unsure)
    assert taught.predict(take("stranger 0"), threshold=0).word == strange[0].top[0][0]


@pytest.mark.parametrize(
    ("name", "modality", "note"),
    [("no-audio.mp4", "video", "lips alone"), ("audio-only.wav", "audio", "sound alone")],
)
def test_one_stream_is_enough_and_the_answer_says_so(model, hello, name, modality, note):
    prediction = Recogniser(model).predict(hello.with_name(name))
    assert prediction.modality == modality
    assert any(note in line for line in prediction.notes)


def test_one_take_without_a_picture_leaves_the_lips_on_for_the_other_words(taught, take):
    before = taught.predict(take("hello", 5))
    taught.enroll("goodbye", [take("goodbye", seed) for seed in range(3)], only="audio")
    after = taught.predict(take("hello", 5))
    assert (after.word, after.modality) == ("hello", "audio-visual")
    assert after.probability == pytest.approx(before.probability, abs=0.1)
    assert "used audio alone for goodbye" in after.notes
    assert taught.predict(take("goodbye", 5), threshold=0).word == "goodbye"


def test_a_base_word_may_be_taught_under_its_own_name_or_another(model, take):
    recogniser = Recogniser(model)
    first, second, *others = recogniser.bundle.card["words"]
    recogniser.enroll(first.upper(), take(first))
    assert f"sounds like {second!r}" in recogniser.enroll("mine", take(second, 1))[-1]
    ranking = [word for word, _ in recogniser.predict(take(first, 1), top=99).top]
    assert ranking[0] == first.upper()
    assert first not in ranking

    def own(word, seed):
        return recogniser.predict(take(word, seed), own=True).word

    assert [own(second, seed) for seed in range(2, 8)].count("mine") >= 4
    assert [own(word, 1) for word in others[:6]].count("unknown") >= 5


def test_a_word_enrolled_by_sound_alone_is_still_recognised(model, hello):
    recogniser = Recogniser(model)
    recogniser.enroll("two", hello.with_name("no-face.mp4"), only="audio")
    assert recogniser.predict(hello).modality == "audio"
    assert "left out two" in recogniser.predict(hello.with_name("no-audio.mp4")).notes[-1]


def test_every_command_says_that_a_wav_is_cut_short(model, hello, tmp_path, caplog):
    (cut := tmp_path / "cut.wav").write_bytes(hello.with_name("audio-only.wav").read_bytes()[:-999])
    assert "cut short" in protocat("enroll", model, "hello", cut)
    assert "cut short" in protocat("predict", model, cut)
    assert "cut short" in protocat("crop", cut, "-o", tmp_path / "cut.npz")
    assert list(Recogniser(model).spot(cut, threshold=1.1)) == []
    assert "cut.wav: the file is cut short" in caplog.text


def test_a_running_recogniser_sees_what_another_enrols_and_forgets(model, hello):
    running, other = Recogniser(model), Recogniser(model)

    def known():
        return {word for word, _ in running.predict(hello, top=99).top} & {"one", "two"}

    assert known() == set()
    other.enroll("one", hello)
    assert known() == {"one"}
    other.forget("one")
    other.enroll("two", hello)
    assert known() == {"two"}


@pytest.mark.parametrize(
    ("word", "names", "at", "message"),
    [
        ("new", ["hello.mp4", "cut-off.mp4"], None, "cut-off.mp4"),
        ("new", ["hello.mp4"], 7, "nothing at 7 s"),
        ("new", ["hello.mp4"], [1, 2], "2 times for 1 files"),
        ("  ", ["hello.mp4"], None, "printable characters"),
        ("Unknown", ["hello.mp4"], None, "already one of"),
    ],
)
def test_a_failed_enrolment_changes_nothing(model, hello, word, names, at, message):
    recogniser = Recogniser(model)
    recogniser.enroll("old", hello)
    before = {path: path.read_bytes() for path in model.rglob("*") if path.is_file()}
    with pytest.raises(InputError, match=message):
        recogniser.enroll(word, [hello.with_name(name) for name in names], at)
    assert {path: path.read_bytes() for path in model.rglob("*") if path.is_file()} == before


def test_an_enrolment_killed_as_it_writes_changes_nothing(model, hello):
    Recogniser(model).enroll("old", hello)
    before = set(os.listdir(model))
    code = (
        "import os, sys; os.fsync = lambda file: os.kill(os.getpid(), 9)\n"
        "from protocat.recognition import Recogniser\n"
        "Recogniser(sys.argv[1]).enroll('new', sys.argv[2])"
    )
    assert subprocess.run([sys.executable, "-c", code, model, hello]).returncode == -signal.SIGKILL
    assert Recogniser(model).words() == {"old": 1}
    Recogniser(model).enroll("new", hello)
    assert set(os.listdir(model)) == before


def test_enrolments_at_once_all_arrive(model, hello, monkeypatch):
    read, words = vocabulary.read, ["one", "two", "three"]

    def read_slowly(folder, known):
        examples = read(folder)
        time.sleep(0.3)  # for the others to read the same words, unless a lock stops them
        return examples

    Recogniser(model).enroll("old", hello)
    (example,) = read(model)
    monkeypatch.setattr(vocabulary, "read", read_slowly)
    with ThreadPoolExecutor(len(words)) as pool:
        list(pool.map(lambda word: Recogniser(model).store([replace(example, word=word)]), words))
    assert Recogniser(model).words().keys() == {"old", *words}


def test_words_move_to_a_model_with_longer_clips(taught, model, tmp_path):
    other = Recogniser(unpack_released(tmp_path / "other"))
    assert other.bundle.frames > taught.bundle.frames
    other.forget("hello")
    other.adopt(model)
    assert other.words() == {"good day": 2, "hello": 3}
    other.enroll("afresh", tmp_path / "hello 2.mp4")
    *_, adopted, afresh = vocabulary.read(other.bundle.folder)
    np.testing.assert_equal(*(e.embeddings.arrays["audio-visual/audio"] for e in (adopted, afresh)))


def test_format_1_words_move_to_a_model_that_reads_both_depths(model, hello, tmp_path):
    released = unpack_released(tmp_path / "released")
    Recogniser(model).adopt(released)
    assert Recogniser(model).words() == {"hello": 1, "good day": 2}
    widths = [
        vocabulary.read(f)[0].embeddings.arrays["audio-visual/audio"].shape[-1]
        for f in (released, model)
    ]
    assert widths == [8, 64]
    assert {"hello", "good day"} <= dict(Recogniser(model).predict(hello, top=99).top).keys()


@pytest.mark.parametrize("name", ["words.safetensors", "audio-visual.safetensors"])
def test_a_damaged_bundle_is_named(model, hello, name):
    Recogniser(model).enroll("two", hello)
    flip_a_byte(model / name)
    with pytest.raises(InputError, match=f"{name}: .*damaged"):
        Recogniser(model).predict(hello)


@pytest.mark.parametrize("name", ["phone-rotated.mov", "browser.webm", "late-audio.mkv"])
def test_a_real_word_is_enrolled_alike_however_it_was_saved(model, shared, name):
    """A cartoon's model distrusts real people, so this compares embeddings and not answers."""
    recogniser, plain = Recogniser(model), shared / "recordings/plain.mp4"
    recogniser.enroll("word", [plain.with_name(name), plain, plain], at=[1.76, 1.76, 1.2])
    for stream in ("audio-visual/audio", "audio-visual/video"):
        saved, same, other = (
            e.embeddings.arrays[stream].astype(float) for e in vocabulary.read(model)
        )
        assert np.linalg.norm(saved - same) < np.linalg.norm(saved - other)


@pytest.mark.parametrize(
    ("name", "message"), [("two-faces.mp4", "2 faces"), ("no-audio.mp4", "lips alone")]
)
def test_a_real_recordings_notes_reach_the_user(model, shared, name, message):
    assert message in protocat("enroll", model, "two", shared / "recordings" / name, "--at", 1.76)

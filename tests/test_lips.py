"""Lips learnt from real talk: 90 seconds of GRID's speaker 1, with a quarter of the training."""

import io
import json
import os
import shutil
from dataclasses import replace
from functools import cache
from unittest.mock import patch

import numpy as np
import pytest
import torch
from filelock import FileLock

from protocat.config import SAMPLES_PER_FRAME, EncoderConfig
from protocat.encoders import Encoder
from protocat.errors import InputError
from protocat.media.clip import Clip, cut
from protocat.media.recording import Crop, Recording
from protocat.recognition import Recogniser, phrases
from protocat.recognition.lips import FOLDER, READER, TALK, checks, learning, talk
from protocat.training.distillation import COMPONENTS, Distillation, Lessons, recipe_for
from tests.commands import protocat, staged_by_git
from tests.recordings import ffmpeg
from tests.test_released_formats import unpack_released

WORDS = ["place", "green", "again", "soon", "please"]
TALK_SENTENCES = 30


@cache
def cropped(file):
    block = Recording(file, Crop(), live=False).whole()
    return Clip(block.video, block.audio)


def joined(clips):
    return Clip(*(np.concatenate([c.streams[s] for c in clips]) for s in ("video", "audio")))


def delayed(clip, frames):
    return replace(clip, audio=cut(clip.audio, -frames * SAMPLES_PER_FRAME, len(clip.audio)))


def briefly(share):
    def recipe(frames):
        whole, items = recipe_for(frames)
        return replace(whole, epochs=4), max(int(items * share * whole.epochs / 4), whole.batch)

    return patch.object(learning, "recipe_for", recipe)


@pytest.fixture(scope="module")
def files(shared):
    return list(np.random.default_rng(1).permutation(sorted((shared / "grid/s1").glob("*.mp4"))))


@pytest.fixture(scope="module")
def said(files):
    @cache
    def occurrences(word):
        """(file, start, end), in sentences that the talk does not hold."""
        found = []
        for file in files[100:140]:
            lines = (file.parents[1] / f"alignments/s1/{file.stem}.align").read_text().splitlines()
            spans = [line.split() for line in lines]
            found += [(file, int(a) / 25000, int(b) / 25000) for a, b, w in spans if w == word]
        return found

    def one(word, take):
        file, start, end = occurrences(word)[take]
        return file, (start + end) / 2

    one.occurrences = occurrences
    return one


@pytest.fixture(scope="module")
def his(files):
    return joined([cropped(file) for file in files[:TALK_SENTENCES]])


@pytest.fixture(scope="module")
def stranger(shared):
    return shared / "grid-originals/s26/bgbsza.mpg"


@pytest.fixture(scope="module")
def enrolled(tmp_path_factory, said):
    """Before any lips: the first word from a video, and the others by sound alone."""
    folder = tmp_path_factory.mktemp("lips") / "model"
    recogniser = Recogniser.new(folder)
    for word in WORDS:
        recogniser.enroll(word, *said(word, 0), only=None if word == WORDS[0] else "audio")
    return folder


@pytest.fixture(scope="module")
def learnt(enrolled, his, files):
    """Stopped once on the way, and resumed by the command."""
    folder, told = shutil.copytree(enrolled, enrolled.with_name("learnt")), []

    def progress(stage, share):
        told.append((stage, share))
        if stage == "learning" and share > 0.6:
            raise KeyboardInterrupt

    with briefly(0.25), patch("protocat.training.trainer.CHECKPOINT_SECONDS", 0):
        with pytest.raises(KeyboardInterrupt):
            Recogniser(folder).learn_lips([his, files[TALK_SENTENCES]], progress)
        meanwhile = Recogniser(folder).reads_lips, Recogniser(folder).words()
        output = protocat("learn-lips", folder, "--json")
    return folder, told, meanwhile, output


@pytest.fixture
def before(enrolled, tmp_path):
    return shutil.copytree(enrolled, tmp_path / "before")


@pytest.fixture
def model(learnt, tmp_path):
    return shutil.copytree(learnt[0], tmp_path / "model")


def right(recogniser, said, altered):
    """Of ten queries."""
    asked = [(word, *said(word, take)) for word in WORDS for take in (1, 2)]
    answers = [recogniser.predict(altered(cropped(file)), at, 0) for _, file, at in asked]
    return sum(answer.word == word for answer, (word, _, _) in zip(answers, asked, strict=True))


def test_words_enrolled_by_sound_are_read_from_silent_lips(model, said):
    assert right(Recogniser(model), said, lambda clip: clip.only(["video"])) >= 8


def test_the_lips_carry_on_in_babble_that_drowns_the_sound(model, said, his):
    babble = his.audio[: 48_000 * 12].reshape(6, -1)
    babble = sum(np.roll(voice, 7000 * n).astype(float) for n, voice in enumerate(babble))

    def drowned(clip):
        mixture = (clip.audio + babble[: len(clip.audio)]) / 8
        return replace(clip, audio=mixture.astype(np.int16))

    recogniser = Recogniser(model)
    assert right(recogniser, said, drowned) >= 8
    assert right(recogniser, said, lambda clip: drowned(clip).only(["audio"])) <= 6
    assert right(recogniser, said, lambda clip: clip) == 10


def test_a_mouthed_phrase_is_found_with_no_time_given(model, files, tmp_path):
    recogniser, phrases = Recogniser(model), files[200:203]
    for file in phrases:
        recogniser.enroll(file.stem, file, only="audio")
    hum = ["-f", "lavfi", "-i", "anoisesrc=d=3:a=0.02:seed=1", "-map", "0:v", "-map", "1:a"]
    for file, options in zip(phrases, (["-an"], hum, ["-af", "volume=0"]), strict=True):
        silent = ffmpeg("-i", file, *options, "-c:v", "copy", tmp_path / file.name)
        answer, heard = recogniser.predict(silent, threshold=0), recogniser.predict(file)
        assert answer.word == file.stem
        assert answer.at == pytest.approx(heard.at, abs=0.2)


def test_a_mouthed_phrase_is_spotted_unless_the_face_is_anothers(model, files, stranger):
    recogniser, file = Recogniser(model), files[200]
    for word in WORDS:
        recogniser.forget(word)
    recogniser.enroll("the sentence", file)
    hits = list(recogniser.spot(file, only="video"))
    assert [(hit.word, hit.modality) for hit in hits] == [("the sentence", "video")]
    assert not list(recogniser.spot(stranger, only="video"))
    with patch("protocat.recognition.lips.reader.LipReader.fits", return_value=False):
        assert not list(recogniser.spot(file, only="video"))


def test_an_interruption_leaves_the_model_whole_and_learning_resumes(learnt):
    folder, told, meanwhile, output = learnt
    assert list(dict.fromkeys(stage for stage, _ in told)) == ["reading", "listening", "learning"]
    assert meanwhile == (False, dict.fromkeys(WORDS, 1))
    assert "learning: 50%" in output
    assert "learning: 40%" not in output
    report = json.loads(output.splitlines()[-1])
    assert report["minutes"] == pytest.approx((TALK_SENTENCES + 1) / 20, abs=0.01)
    assert 0.4 < report["accuracy"] < 1
    assert not list((folder / FOLDER).glob("checkpoint*"))


def test_talk_and_lips_are_private(model):
    (model / ".gitignore").write_text("# the user's own\n")
    assert [(model / p).stat().st_mode & 0o077 for p in (FOLDER, TALK, READER)] == [0, 0, 0]
    assert not any(name.startswith("lips") for name in staged_by_git(model))


def test_more_talk_is_added_but_the_same_talk_is_not(model, files):
    recogniser, first = Recogniser(model), (model / READER).read_bytes()
    again = recogniser.learn_lips(files[TALK_SENTENCES])
    assert again.notes == [f"{files[TALK_SENTENCES]}: was given before"]
    assert (model / READER).read_bytes() == first
    with briefly(0.05), patch.object(learning, "LEAST_ACCURACY", 0):
        more = recogniser.learn_lips(io.BytesIO(files[50].read_bytes()))
    assert more.minutes == pytest.approx(again.minutes + 0.05)
    assert (model / READER).read_bytes() != first


def test_before_lips_are_learnt_the_sound_is_used_and_a_takes_mouth_is_kept(
    before, said, monkeypatch, tmp_path
):
    recogniser, (file, at) = Recogniser(before), said("green", 1)
    assert [take.streams for take in recogniser.takes()[:2]] == [["audio", "video"], ["audio"]]
    answer = recogniser.predict(file, at)
    assert (answer.word, answer.modality) == ("green", "audio")
    assert any("learn-lips" in note for note in answer.notes)
    with pytest.raises(InputError, match="learn-lips"):
        recogniser.predict(cropped(file).only(["video"]), at)
    faceless = ffmpeg("-i", file, "-vf", "crop=60:60:0:0", "-c:a", "copy", tmp_path / "wall.mp4")
    recogniser.enroll("no face", faceless)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.delenv("PROTOCAT_FACE_MESH", raising=False)
    with patch("protocat.media.mesh_weights.fetch", side_effect=AssertionError):
        recogniser.enroll("no mesh", file)
    assert [take.streams for take in recogniser.takes()[-2:]] == [["audio"], ["audio"]]


def test_where_the_lips_do_not_fit_the_sound_is_used(model, stranger, said, tmp_path):
    recogniser, (file, at) = Recogniser(model), said("green", 1)
    answer = recogniser.predict(stranger)
    assert (answer.modality, answer.top) == (
        "audio",
        recogniser.predict(stranger, only="audio").top,
    )
    assert any("not the one whose lips were learnt" in note for note in answer.notes)
    with pytest.raises(InputError, match=r"bgbsza.*no voice to go by"):
        recogniser.predict(stranger, only="video")
    faceless = ffmpeg("-i", file, "-vf", "crop=60:60:0:0", "-c:a", "copy", tmp_path / "wall.mkv")
    out, into = os.pipe()
    os.write(into, faceless.read_bytes())
    os.close(into)
    with open(out, "rb") as pipe:
        answer = recogniser.predict(pipe, at)
    assert answer.word == "green"
    assert "used the sound alone: no face found" in answer.notes


def test_unfit_talk_is_refused_and_not_kept(before, his, stranger, shared):
    other = joined([cropped(stranger)] * 5)
    resting = replace(other, video=his.video[74:75].repeat(375, axis=0))
    backwards = replace(his, audio=his.audio[::-1].copy())
    for given, cause in [
        (his.window(0, 500), "too little speech"),
        (joined([his, other]), r"another face from 90\.00 to 10[45]"),
        (joined([his, resting]), "a voice while the lips are still"),
        (delayed(his, 15), r"0\.60 s behind the picture"),
        (delayed(his, -20), r"0\.80 s ahead of the picture"),
        (backwards, "does not follow the lips"),
        (his.only(["video"]), "has no sound"),
        ([stranger, shared / "hard-recordings/clipped.wav"], "clipped.wav: has no picture"),
        ([], "no talk yet"),
    ]:
        with pytest.raises(InputError, match=cause):
            Recogniser(before).learn_lips(given)
        assert not (before / TALK).exists()


def test_a_second_person_cannot_be_added_later(model, stranger):
    kept = (model / TALK).read_bytes()
    assert "bgbsza.mpg: shows another face" in protocat("learn-lips", model, stranger, fails=True)
    assert (model / TALK).read_bytes() == kept


def test_a_webcams_small_delay_is_mended(his):
    late, _ = talk.read(delayed(his, 4), Crop(), lambda frames: None)
    (mended,), notes = checks.in_step([late])
    assert notes == ["<clip>: the sound is 0.16 s behind the picture, and was moved into step"]
    assert np.array_equal(mended.audio[:-10_000], his.audio[:-10_000])


def test_only_one_process_learns_at_a_time(model):
    with FileLock(model / FOLDER / ".lock"):
        assert "learning lips already" in protocat("learn-lips", model, fails=True)


def test_damaged_lips_are_named(model):
    (model / READER).write_bytes((model / READER).read_bytes()[:-1] + b"?")
    assert "reader.safetensors: damaged" in protocat("words", model, fails=True)


def test_a_model_with_base_words_is_pointed_to_new_and_adopt(tmp_path):
    output = protocat("learn-lips", unpack_released(tmp_path), "talk.mp4", fails=True)
    assert all(command in output for command in ("protocat new", "protocat adopt"))


def test_training_windows_never_leave_their_runs():
    numbers = torch.arange(200)
    lessons = Lessons(numbers, torch.zeros(200, 8), torch.zeros(200, COMPONENTS))
    runs = [np.arange(0, 5), np.arange(20, 90), np.arange(95, 130)]
    encoder = Encoder("video", EncoderConfig(model="lips"), 0)
    task = Distillation(encoder, lessons, runs, [np.arange(130, 200)], 500, seed=0)
    windows, is_real = task.load(0, np.arange(500))
    assert set(windows.video[is_real].tolist()) == set(np.concatenate(runs))
    assert all(any(set(window.tolist()) <= set(run) for run in runs) for window in windows.video)


def test_a_word_in_a_sentence_counts_most_at_its_time():
    heard = phrases.word_in_sentence(Clip(None, np.zeros(48_000, np.int16)), 1.06)
    steps = torch.zeros(1, heard.clip.frames, 2)
    steps[..., 0] = torch.arange(heard.clip.frames) - heard.steps.start
    word = heard.taken(steps)[0]
    assert word[word[:, 1].argmax(), 0] == phrases.WORD_FRAMES // 2  # frame 26, from 1.04 to 1.08 s
    assert word[:, 1].max() == 0

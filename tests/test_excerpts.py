"""Finding the speech in a take, and reading it from whatever the caller holds."""

import io

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter, resample_poly

from protocat.errors import InputError
from protocat.media import decode
from protocat.media.clip import Clip, to_wav
from protocat.media.locate import speech, strongest, utterances
from protocat.media.recording import Crop, Recording
from protocat.media.voice import VoiceDetector
from protocat.recognition.excerpts import read_word

SECOND = 16_000


@pytest.fixture(scope="module")
def sentence(shared):
    """By GRID's alignment, the speech runs from 0.95 to 2.12 s."""
    return decode.whole_sound(shared / "grid/s1/bbaf2n.mp4")[: 3 * SECOND]


@pytest.fixture(scope="module")
def takes(shared):
    paths = sorted(shared.glob("voices/arabic-commands/*/0000000[278]_NO_01.opus"))
    return [decode.whole_sound(path) for path in paths[::2]]


def read(source, frames=None, at=None, only=None):
    return read_word(source, Crop(), frames, at, only)


def in_recording(excerpt):
    return tuple(time + excerpt.at - excerpt.centre for time in excerpt.speech)


def repeated(sentence, times, pause):
    return np.tile(np.pad(sentence[15_200:33_920], (0, int(pause * SECOND))), times)


def click(rng):
    return (rng.normal(0, 15_000, 1600) * np.exp(-np.arange(1600) / 100)).clip(-32_000, 32_000)


def test_the_detector_agrees_with_its_makers_code_in_pieces_of_any_size(sentence):
    from silero_vad import load_silero_vad

    samples, detector = (sentence[: 90 * 512] / 32768).astype(np.float32), VoiceDetector()
    ours = [detector.probabilities(piece) for piece in np.split(samples, [10, 700, 701, 30_000])]
    theirs = load_silero_vad(onnx=True).audio_forward(torch.from_numpy(samples), SECOND)
    np.testing.assert_allclose(np.concatenate(ours), theirs[0], atol=1e-4)


def test_speech_is_found_where_the_alignment_has_it(sentence):
    assert in_recording(read(sentence)) == pytest.approx((0.95, 2.12), abs=0.08)


@pytest.mark.parametrize("change", ["quiet", "tight", "noise", "click", "offset", "long wait"])
def test_a_word_is_found_in_the_same_place_in_a_poor_take(takes, change):
    rng, errors = np.random.default_rng(0), []
    for take in takes:
        word, quiet = strongest(speech(take)), take / np.abs(take / 1).max() * 100
        poor, shift = {
            "quiet": (quiet, 0),
            "tight": (take[int(word.start * SECOND) : int(word.end * SECOND)], -word.start),
            "noise": (take / 2 + rng.normal(0, take.std() / 2 / 10**0.5, len(take)), 0),
            "click": (np.concatenate([10 * quiet, np.zeros(2000), click(rng)]), 0),
            "offset": (quiet + 3000, 0),
            "long wait": (np.pad(take, 3 * SECOND) + rng.normal(0, 5, len(take) + 6 * SECOND), 3),
        }[change]
        errors.append(abs(read(np.rint(poor).astype(np.int16)).at - word.centre - shift))
    assert np.quantile(errors, 0.9) < 0.12


@given(st.sampled_from(["silence", "click", "hiss", "rumble", "hum"]), st.integers(0, 999))
def test_a_take_with_no_speech_is_refused(kind, seed):
    rng = np.random.default_rng(seed)
    hiss = rng.normal(0, 10 ** rng.uniform(1, 3), 2 * SECOND)
    sound = {
        "silence": 0 * hiss,
        "click": np.pad(click(rng), rng.integers(1000, SECOND, 2)),
        "hiss": hiss,
        "rumble": lfilter([0.2], [1, -0.95], hiss),
        "hum": hiss / 100 + 2000 * (np.arange(len(hiss)) * rng.choice([100, 120]) / SECOND % 1),
    }[kind]
    with pytest.raises(InputError, match="<samples>: (no speech found|is silent)"):
        read(sound.astype(np.int16))


def test_a_word_is_found_in_a_long_pause_by_the_lips(shared):
    blue = Recording(shared / "recordings/plain.mp4", Crop()).whole().window(26, 12)
    padded = blue.window(-100, 150)
    assert read(padded, only="video").at == pytest.approx(106 / 25, abs=0.12)
    assert utterances(padded.window(0, 50)) == []


def test_a_phrase_is_held_whole_and_only_a_fixed_window_remarks_on_its_length(sentence):
    phrase = np.pad(repeated(sentence, 4, pause=0.3), 3 * SECOND)
    excerpt = read(phrase)
    assert in_recording(excerpt) == pytest.approx((3, 8.58), abs=0.1)
    assert 0.4 < excerpt.speech[0] < excerpt.speech[1] < excerpt.clip.frames / 25 - 0.4
    assert excerpt.notes == ["used the sound alone"]
    assert "lasts 5.5" in read(phrase, 13).notes[0]
    assert "hears only 0.52 s" in read(phrase, 13).notes[0]


@pytest.mark.parametrize("at", [None, 0.5, 17])
def test_ten_seconds_of_a_longer_utterance_are_kept(sentence, at):
    excerpt = read(repeated(sentence, 15, pause=0), at=at)
    start, end = excerpt.speech
    assert end - start == pytest.approx(10)
    assert 0 <= start <= excerpt.centre <= end <= excerpt.clip.frames / 25


def test_separate_utterances_get_a_note_and_a_time_chooses_one(sentence):
    twice = repeated(sentence, 2, pause=2)
    assert "2 separate utterances" in read(twice).notes[0]
    assert in_recording(read(twice, at=3.5)) == pytest.approx((3.17, 4.34), abs=0.1)
    between = read(twice, at=2.2)
    assert (between.speech, between.notes[0]) == (None, "no speech was detected at 2.20 s")


def test_clipping_is_noted_even_if_the_sound_was_turned_down_since(sentence, takes):
    assert "the sound clips" in read((sentence / 3000).clip(-1, 1) / 4).notes[-1]
    assert not any("clips" in note for take in takes for note in read(take).notes)


SOURCES = {
    "floats": lambda x: x / 32768,
    "tensor": lambda x: torch.tensor(x / 32768, dtype=torch.float32, requires_grad=True)[None],
    "int16 tensor": torch.from_numpy,
    "int32": lambda x: x.astype(np.int32) << 16,
    "unscaled floats": lambda x: x.astype(float),
    "channels first": lambda x: np.stack([x, x]),
    "channels last": lambda x: np.stack([x, -(x // 2)], axis=1),
    "with a rate": lambda x: (resample_poly(x / 40_000, 441, 160), 44_100),
    "file": lambda x: io.BytesIO(to_wav(x)),
    "clip": lambda x: Clip(None, x),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_every_kind_of_source_gives_the_same_word(sentence, kind):
    excerpt, expected = read(SOURCES[kind](sentence)), read(sentence)
    assert excerpt.speech == pytest.approx(expected.speech, abs=0.04)
    assert np.corrcoef(excerpt.clip.audio, expected.clip.audio)[0, 1] > 0.999


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("absent.wav", "absent.wav: cannot be read"),
        (".", "cannot be read"),
        (io.BytesIO(), "<stream>: is empty"),
        (io.StringIO("hello"), "binary mode"),
        (None, "expected a path"),
        (np.zeros(0), "is empty"),
        (np.ones(100), "too short"),
        (np.full(SECOND, np.nan), "not finite"),
        (np.zeros((96, 96)), r"not \(96, 96\)"),
        ((SECOND, np.zeros(SECOND)), "sample rate"),
        (Clip(None, np.zeros(SECOND)), "<clip>: audio must be int16"),
        (Clip(np.zeros((9, 96, 96), np.uint8), None), "no speech found"),
    ],
)
def test_a_source_that_cannot_be_used_is_refused_with_the_cause(source, message):
    with pytest.raises(InputError, match=message):
        read(source)

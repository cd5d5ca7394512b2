import struct
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import correlate

from protocat.errors import InputError
from protocat.media.clip import Clip, cut, first_frame, from_jpeg, from_wav, to_jpeg, to_wav
from protocat.media.locate import strongest, utterances
from protocat.media.recording import Crop, Recording
from tests.recordings import ffmpeg, write_take

CROP = Crop()


@pytest.fixture(scope="module")
def plain(shared):
    return Recording(shared / "recordings/plain.mp4", CROP).whole()


def notes_on(path):
    recording = Recording(path, CROP)
    recording.whole()
    return recording.notes


def assert_like(clip, plain):
    if clip.video is not None:
        assert np.abs(clip.video[:75].astype(int) - plain.video).mean() < 6
        changes = [
            np.abs(np.diff(v[:75:2].astype(float), axis=0)).mean((1, 2))
            for v in (clip.video, plain.video)
        ]
        assert correlate(*(c - c.mean() for c in changes)).argmax() == len(changes[0]) - 1
    if clip.audio is not None:
        match = correlate(clip.audio.astype(float), plain.audio.astype(float))
        assert abs(match.argmax() - (len(plain.audio) - 1)) < 320
        assert match.max() > 0.4 * np.square(plain.audio.astype(float)).sum()


def test_the_plain_recording_is_three_seconds(plain):
    assert (plain.video.shape, plain.audio.shape) == ((75, 96, 96), (48_000,))


@pytest.mark.parametrize(
    "name",
    "phone-rotated.mov hd-30fps.mp4 variable-rate.mp4 browser.webm late-audio.mkv "
    "right-channel-only.mp4 two-faces.mp4 no-audio.mp4 audio-only.wav".split(),
)
def test_a_recording_gives_the_same_clip_however_it_was_saved(shared, plain, name):
    recording = Recording(shared / "recordings" / name, CROP)
    clip = recording.whole()
    assert (clip.audio is None, clip.video is None) == (
        name == "no-audio.mp4",
        name == "audio-only.wav",
    )
    assert bool(recording.notes) == (name == "two-faces.mp4")
    if name == "two-faces.mp4":  # this file repeats its first frame twice
        clip = Clip(clip.video[2:], clip.audio)
    assert_like(clip, plain)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("no-face.mp4", "no face found; `--only audio`"),
        ("cut-off.mp4", "cut short"),
        ("absent.mp4", "cannot be read"),
    ],
)
def test_a_bad_recording_is_refused_by_name(shared, name, message):
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        Recording(shared / "recordings" / name, CROP).whole()


def test_a_cut_file_whose_header_survived_is_refused(shared, tmp_path):
    path = ffmpeg(
        "-i",
        shared / "recordings/plain.mp4",
        "-c",
        "copy",
        "-movflags",
        "faststart",
        tmp_path / "cut.mp4",
    )
    path.write_bytes(path.read_bytes()[:40_000])
    with pytest.raises(InputError, match="cut short"):
        Recording(path, CROP).whole()


def test_memory_does_not_grow_with_a_recordings_length(shared, tmp_path):
    peaks = []
    for repeats in (7, 20):
        path = ffmpeg(
            "-stream_loop",
            repeats,
            "-i",
            shared / "grid/s1/bbaf2n.mp4",
            "-c",
            "copy",
            tmp_path / f"{repeats}.mp4",
        )
        tracemalloc.start()
        assert sum(block.frames for block in Recording(path, CROP).blocks()) >= 75 * (repeats + 1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


@given(st.integers(0, 20), st.integers(-30, 30), st.integers(0, 30))
def test_a_cut_is_zero_beyond_the_ends(size, start, length):
    expected = [n + 1 if 0 <= n < size else 0 for n in range(start, start + length)]
    assert cut(np.arange(size) + 1, start, length).tolist() == expected


@pytest.mark.parametrize(
    ("centre", "total", "first"), [(1.5, 75, 31), (0.1, 75, 0), (2.95, 74, 61), (0.1, 7, -3)]
)
def test_a_window_is_centred_moved_inward_or_padded(centre, total, first):
    assert first_frame(centre, 13, total) == first


def test_stored_clips_come_back(plain):
    assert np.array_equal(from_wav(to_wav(plain.audio)), plain.audio)
    assert np.abs(from_jpeg(to_jpeg(plain.video)).astype(int) - plain.video).mean() < 2


@pytest.mark.parametrize("stream", ["audio", "video"])
def test_a_word_is_found_in_a_long_pause_by_sound_or_by_lips(plain, stream):
    blue = plain.window(26, 12)
    padded = blue.window(-100, 150)
    alone = Clip(None, padded.audio) if stream == "audio" else Clip(padded.video, None)
    assert strongest(utterances(alone)).centre == pytest.approx(106 / 25, abs=0.12)
    assert utterances(Clip(padded.video[:50], padded.audio[: 50 * 640])) == []


def test_sound_keeps_in_step_through_joined_recordings(shared, tmp_path):
    """Each part's sound outlasts its picture, and would push the rest later and later."""
    part = shared / "grid/s1/bbaf2n.mp4"
    (tmp_path / "parts.txt").write_text(f"file '{part}'\nduration 3\n" * 6)
    path = ffmpeg(
        "-f",
        "concat",
        "-safe",
        0,
        "-i",
        tmp_path / "parts.txt",
        "-c",
        "copy",
        tmp_path / "joined.mkv",
    )
    whole = Recording(path, CROP).whole()
    first, last = (whole.window(start, 75).audio.astype(float) for start in (0, 375))
    assert abs(correlate(last, first).argmax() - (len(first) - 1)) < 640


@pytest.mark.parametrize(
    ("name", "options", "share"),
    [
        ("plain.wav", [], 0.5),
        ("plain.wav", [], 0.999),
        ("odd chunks.wav", ["-metadata", "title=ab", "-ac", 2, "-c:a", "pcm_s24le"], 0.95),
        ("large.wav", ["-rf64", "always"], 0.85),
        ("other.aiff", [], 0.85),
        ("other.flac", [], 0.85),
    ],
)
def test_a_sound_file_that_is_cut_short_gets_a_note(tmp_path, name, options, share):
    path = ffmpeg(
        "-i", write_take(tmp_path / "take.mp4", "hello"), *options, "-vn", tmp_path / name
    )
    assert notes_on(path) == []
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    (note,) = notes_on(path)
    assert "cut short" in note


@pytest.mark.parametrize("length", [0, 0x7FFFF000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF])
def test_a_streamed_wav_of_unknown_length_is_not_cut_short(tmp_path, length):
    sound = np.arange(16_000, dtype=np.int16)
    data = bytearray(to_wav(sound))
    data[4:8] = data[40:44] = struct.pack("<I", length)
    (path := tmp_path / "streamed.wav").write_bytes(data)
    recording = Recording(path, CROP)
    assert np.array_equal(recording.whole().audio, sound)
    assert recording.notes == []

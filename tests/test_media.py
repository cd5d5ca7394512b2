import io
import re
import struct
import subprocess
import sys
import tracemalloc
from contextlib import suppress
from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import correlate, resample_poly

from protocat.errors import InputError
from protocat.media import decode
from protocat.media.clip import cut, first_frame, from_jpeg, from_wav, to_jpeg, to_wav
from protocat.media.gaps import Gaps
from protocat.media.recording import Crop, Recording
from tests.projects import ROOT
from tests.recordings import ffmpeg, write_take

CROP = Crop()


@pytest.fixture(scope="module")
def plain(shared):
    return Recording(shared / "recordings/plain.mp4", CROP).whole()


def notes_on(path):
    recording = Recording(path, CROP)
    recording.whole()
    return recording.notes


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
    for repeats in (3, 7):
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
    whole = Recording(path, CROP, "audio").whole()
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


def test_the_default_track_is_chosen_over_cover_art_and_the_first_track(tmp_path):
    tones = [f"sine=f={frequency}:d=1" for frequency in (300, 900)]
    inputs = [part for graph in [*tones, "color=d=0.04"] for part in ("-f", "lavfi", "-i", graph)]
    options = (
        "-map 0 -map 1 -map 2 -c:v png -disposition:a:0 0 -disposition:a:1 default "
        "-disposition:v attached_pic"
    )
    recording = Recording(ffmpeg(*inputs, *options.split(), tmp_path / "song.mp4"), CROP)
    assert recording.streams == ["audio"]
    assert np.abs(np.fft.rfft(recording.whole().audio[:16_000])).argmax() == 900


@given(st.sampled_from([8000, 11_025, 22_254, 44_100, 96_000, 384_000]), st.integers(1, 8))
def test_any_rate_and_layout_gives_what_scipy_does(rate, channels):
    tones = np.sin(2 * np.pi * np.outer(np.arange(rate // 2) / rate, [220, 1234, 2500])).sum(axis=1)
    signs = np.random.default_rng(rate + channels).choice([-1, 1], channels)
    audio = decode.whole_sound((np.outer(tones, signs) / 4, rate))
    expected = resample_poly(signs[0] * tones / 4 * 32768, 16_000, rate)
    assert abs(len(audio) - len(expected)) <= 1
    assert np.abs(audio[99:7900] - expected[99:7900]).max() < 100


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile take.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{take}\n#EXT-X-ENDLIST\n",
    ],
)
@pytest.mark.parametrize("suffix", [".mp4", ".m3u8"])
def test_a_playlist_opens_nothing(tmp_path, monkeypatch, playlist, suffix):
    monkeypatch.chdir(tmp_path)
    take = ffmpeg("-f", "lavfi", "-i", "sine=d=2", tmp_path / "take.ts")
    (path := tmp_path / f"list{suffix}").write_text(playlist.format(take=take))
    with pytest.raises(InputError, match="not a recording"):
        Recording(path, CROP).whole()


@pytest.mark.parametrize(
    ("graph", "name", "message"),
    [
        ("color=s=5120x2880:d=0.04", "large.mp4", "the limit is 9.4 million pixels"),
        ("sine=r=100:d=1", "slow.wav", "sample rate must be from 4000"),
        ("anullsrc=r=8000:cl=mono:d=601", "long.flac", "limit of 600 s"),
        ("color=s=32x32:r=1:d=601", "long.ts", "limit of 600 s"),
    ],
)
def test_a_recording_past_a_limit_is_refused(tmp_path, graph, name, message):
    path = ffmpeg("-f", "lavfi", "-i", graph, "-preset", "ultrafast", tmp_path / name)
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        Recording(path, CROP).whole()


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "avi", "flv", "wav", "mp3", "ogg"])
def test_a_damaged_file_is_read_or_refused_and_raises_nothing_else(tmp_path, suffix):
    graph = "testsrc=s=64x48:d=1[out0];sine=d=1[out1]"
    data = ffmpeg("-f", "lavfi", "-i", graph, tmp_path / f"whole.{suffix}").read_bytes()
    rng, read = np.random.default_rng(0), 0
    for _ in range(20):
        damaged = np.frombuffer(data, np.uint8).copy()
        damaged[(len(data) * rng.random(3) ** 3).astype(int)] = rng.integers(256, size=3)
        with suppress(InputError), decode.Decoder(io.BytesIO(damaged.tobytes())) as decoder:
            if "video" in decoder.streams:
                read += len(list(islice(decoder.pictures(), 100)))
            if "audio" in decoder.streams:
                read += len(list(islice(decoder.sound(), 100)))
    assert read > 0


@given(st.lists(st.lists(st.booleans(), max_size=40), max_size=8))
def test_gaps_are_the_same_however_the_blocks_fall(blocks):
    missing = [np.repeat(block, 5).astype(bool) for block in [[], *blocks]]
    gaps, first, expected = Gaps(), 0, []
    for block in missing:
        gaps.add(block, first)
        first += len(block)
    for match in re.finditer(b"\1{12,}", np.concatenate(missing).tobytes()):
        expected.append(range(*match.span()))
    assert (gaps.count, gaps.listed) == (len(expected), expected[-4:])


def test_a_face_that_is_lost_for_a_moment_is_bridged(shared, tmp_path):
    covered = "drawbox=t=fill:c=gray:enable='between(n,30,32)+between(n,50,69)'"
    path = ffmpeg("-i", shared / "recordings/plain.mp4", "-vf", covered, tmp_path / "lost.mp4")
    whole = Recording(path, CROP).whole()
    assert np.flatnonzero(~whole.seen).tolist() == list(range(54, 70))
    assert np.array_equal(whole.video[31], whole.video[29])


def test_sound_is_read_without_torch_or_opencv(tmp_path):
    (path := tmp_path / "take.wav").write_bytes(to_wav(np.arange(44_100) % 200 * 50, 44_100))
    code = (
        "import sys; from protocat.recognition.excerpts import Crop, read_word\n"
        "read_word(sys.argv[1], Crop(), None, 0.5, None)\n"
        "assert not {'torch', 'cv2', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, path], check=True, cwd=ROOT)

"""Spotting, with the starter model on real voices and with a tiny model on generated takes."""

import json
import os
import re
import shutil
import signal
import subprocess
import tracemalloc
import unicodedata
from dataclasses import replace

import av
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import streams
from protocat.config import FRAME_RATE, SAMPLE_RATE, SAMPLES_PER_FRAME
from protocat.errors import InputError
from protocat.media.clip import cut, to_wav
from protocat.media.decode import whole_sound
from protocat.media.locate import speech, strongest
from protocat.media.recording import Block, Recording
from protocat.recognition import Recogniser
from protocat.recognition.spotting import phrase_search
from protocat.recognition.spotting.alignment import Alignment, parts
from protocat.recognition.spotting.tape import KEPT, Tape
from protocat.recognition.spotting.voicing import Voicing
from protocat.recognition.spotting.window_search import Verdict, WindowSearch
from tests.commands import protocat
from tests.recordings import TAKE_SECONDS, WORD_AT, ffmpeg, write_take, write_talk
from tests.test_released_formats import unpack_released

MARKUP = r"<b>on</b> & {\an8} --> é"
TWO = 1.77  # seconds into the sample recordings


def sound_blocks(sound, frames):
    for first in range(0, len(sound), length := frames * SAMPLES_PER_FRAME):
        yield Block(None, cut(sound, first, length), np.zeros(frames, bool))


def with_delays(model, sound, **options):
    """Each hit, with the seconds that had been read when it came."""
    read = []
    blocks = (read.append(1) or block for block in sound_blocks(sound, 1))
    return [(hit, len(read) / FRAME_RATE) for hit in model.spot(blocks, **options)]


def hush(seconds):
    return np.random.default_rng(0).normal(0, 10, int(seconds * SAMPLE_RATE)).astype(np.int16)


def in_a_row(*sounds):
    """With the times at which they meet."""
    return np.concatenate(sounds), np.cumsum(list(map(len, sounds))) / SAMPLE_RATE


@pytest.fixture(scope="module")
def said(shared):
    def trimmed(pattern, number):
        sound = whole_sound(sorted((shared / "voices").glob(pattern))[number])
        found = strongest(speech(sound))
        sound = sound[int(found.start * SAMPLE_RATE) : int(found.end * SAMPLE_RATE)]
        return (sound * (1500 / sound.std())).clip(-32768, 32767).astype(np.int16)

    return lambda name, number: trimmed(
        f"wake-phrases/{name}/*" if name else "read-speech/*", number
    )


@pytest.fixture(scope="module")
def woken(tmp_path_factory, wordless, said):
    model = Recogniser(shutil.copytree(wordless, tmp_path_factory.mktemp("spotting") / "a model"))
    model.enroll("computer", [np.pad(said("computer", n), 8000) for n in range(3)])
    return model.bundle.folder


@pytest.fixture
def starter(woken, tmp_path):
    return Recogniser(shutil.copytree(woken, tmp_path / "starter"))


@pytest.fixture
def tiny(tiny_model, tmp_path):
    model = Recogniser(shutil.copytree(tiny_model, tmp_path / "tiny"))
    model.enroll("hello", [write_take(tmp_path / f"{n}.mp4", "hello", n) for n in (8, 9, 10)])
    return model


@pytest.fixture(scope="module")
def talk(said):
    """The word alone, and then in the middle of a sentence, with the start and end of each."""
    before, after = said(None, 0)[: 3 * SAMPLE_RATE], said(None, 0)[3 * SAMPLE_RATE :][:32_000]
    sound, times = in_a_row(
        *(hush(1), said("computer", 5), hush(1), said("jarvis", 5)),
        *(before, said("computer", 6), after),
    )
    return sound, [times[0:2], times[4:6]]


def test_a_word_is_found_alone_and_in_a_sentence_within_half_a_second(starter, talk):
    sound, spans = talk
    for (hit, now), (start, end) in zip(with_delays(starter, sound), spans, strict=True):
        assert (hit.word, hit.modality, hit.notes) == ("computer", "audio", [])
        assert (hit.start, hit.end) == pytest.approx((start, end), abs=0.2)
        assert hit.start < hit.at < hit.end < now < end + 0.4


def test_files_arrays_and_blocks_of_any_length_give_the_same_hits(starter, talk, tmp_path):
    (file := tmp_path / "talk.wav").write_bytes(to_wav(talk[0]))
    wanted = list(starter.spot(file))
    assert len(wanted) == 2
    for source in (talk[0], sound_blocks(talk[0], 3), list(sound_blocks(talk[0], 1000))):
        assert list(starter.spot(source)) == wanted


def test_a_word_that_fills_a_recording_is_found_within_it(starter, said):
    sound = said("computer", 5)
    (hit,) = starter.spot(sound)
    assert 0 <= hit.start < hit.end <= len(sound) / SAMPLE_RATE + 1 / FRAME_RATE


def test_a_repeated_word_is_found_each_time(starter, said):
    assert len(list(starter.spot(np.tile(said("computer", 5), 3)))) == 3


def test_a_short_phrase_gives_way_to_a_longer_one_that_contains_it(starter, said):
    def phrase(names, number):
        return np.concatenate([hush(0.6), *(said(name, number) for name in names), hush(0.6)])

    asked = [["computer"], ["computer", "jarvis"], ["jarvis"], ["smart-mirror", "computer"]]
    for names in asked[1:]:
        starter.enroll(" ".join(names), [phrase(names, number) for number in range(3)])
    sound, times = in_a_row(*(phrase(names, 5) for names in asked))
    hits, delays = zip(*with_delays(starter, sound), strict=True)
    assert [hit.word for hit in hits] == list(map(" ".join, asked))
    assert max(delays - (times - 0.6)) < 0.5


def test_half_a_phrase_is_doubted_in_running_speech_and_the_whole_is_not(
    starter, shared, said, talk, monkeypatch
):
    files = sorted((shared / "voices/wake-phrases/smart-mirror").iterdir())
    starter.enroll("smart mirror", files[:3])
    halves = streams.halves(files[:6], [said(None, n) for n in range(4)]).block

    def belief(source):
        return sum(hit.probability for hit in starter.spot(source, threshold=0.02))

    in_halves, in_wholes = belief(halves), belief(talk[0])
    monkeypatch.setattr(phrase_search, "DOUBT_OF_GAP", 0)
    assert in_halves < 0.8 * belief(halves)
    assert in_wholes == pytest.approx(belief(talk[0]), abs=0.05)


def test_a_voice_is_still_heard_after_a_minute_of_other_voices(shared):
    files = sorted((shared / "voices/wake-phrases/smart-mirror").iterdir())[:30]
    files = np.random.default_rng(2).permutation(files)  # an order that deafens a lasting detector
    background = streams.background(shared / "voices", "val")
    stream = streams.settings(dict.fromkeys(files, ""), *background)["in a sentence"]
    search, tape = phrase_search.PhraseSearch(lambda _: None), Tape([stream.block])
    heard = {search.voicing.last for times in tape.strides(5, 0) for _ in search.scan(tape, times)}
    for word in stream.said:
        assert any(word.start + 0.2 < frame / FRAME_RATE <= word.end for frame in heard)


def test_a_running_spotter_follows_what_is_enrolled_and_forgotten(starter, said):
    other = Recogniser(starter.bundle.folder)
    both, _ = in_a_row(said("computer", 5), hush(0.5), said("jarvis", 5), hush(1))

    def blocks():
        yield from sound_blocks(both, 1)
        other.forget("computer")
        yield from sound_blocks(both, 1)
        other.enroll("jarvis", [np.pad(said("jarvis", n), 8000) for n in range(3)])
        yield from sound_blocks(both, 1)

    assert [hit.word for hit in starter.spot(blocks())] == ["computer", "jarvis"]


def test_sensitivity_and_threshold_move_what_is_accepted(starter, said):
    sound = np.concatenate([np.pad(said("computer", n), 4000) for n in range(10, 18)])
    chances = np.array([hit.probability for hit in starter.spot(sound, sensitivity=1)])
    assert 0 < len(list(starter.spot(sound, sensitivity=0))) < len(chances)
    strict = list(starter.spot(sound, threshold=(middle := np.median(chances)), sensitivity=1))
    assert 0 < len(strict) < len(chances)
    assert min(hit.probability for hit in strict) >= middle
    with pytest.raises(InputError, match="from 0 to 1"):
        next(starter.spot(sound, sensitivity=float("nan")))


@pytest.mark.parametrize("form", ["srt", "vtt"])
def test_a_player_shows_the_words_as_text_at_their_times(starter, said, talk, tmp_path, form):
    starter.forget("computer")
    starter.enroll(MARKUP, [np.pad(said("computer", n), 8000) for n in range(3)])
    (file := tmp_path / "talk.wav").write_bytes(to_wav(talk[0]))
    subtitles = tmp_path / f"talk.{form}"
    subtitles.write_text(protocat("spot", starter.bundle.folder, file, "--format", form))
    with av.open(ffmpeg("-i", subtitles, tmp_path / "talk.ass")) as container:
        cues = [
            (p.pts * p.time_base, (p.pts + p.duration) * p.time_base, bytes(p).decode())
            for p in container.demux()
            if p.size
        ]
    for (start, end, text), hit in zip(cues, starter.spot(file), strict=True):
        assert (start, end) == pytest.approx((hit.start, hit.end))
        shown = unicodedata.normalize("NFKC", text)  # which reads full-width signs as plain ones
        assert "<b>on</b> & " in shown  # a tag that was obeyed would have become {\b1}
        assert shown.endswith("--> é")
        assert r"{\an8}" not in text


@pytest.mark.parametrize(("ending", "code"), [("interrupt", 130), ("closed pipe", 0)])
def test_hits_leave_a_live_pipe_at_once_and_it_stops_cleanly(woken, said, ending, code):
    sound, _ = in_a_row(hush(1), said("computer", 5), hush(0.5))
    header = to_wav(np.zeros(100 * SAMPLE_RATE, np.int16))[:44]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    # A shell's background job ignores Ctrl-C, and so would its children.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    spot = subprocess.Popen(["protocat", "spot", woken, "-", "--json"], bufsize=0, **pipes)
    signal.signal(signal.SIGINT, before)
    with spot:
        spot.stdin.write(header + sound.tobytes())
        hit = json.loads(spot.stdout.readline())
        assert (hit["file"], hit["word"]) == ("-", "computer")
        assert hit["start"] == pytest.approx(1, abs=0.2)
        if ending == "interrupt":
            os.kill(spot.pid, signal.SIGINT)
        else:
            spot.stdout.close()
            spot.stdin.write(sound.tobytes())
        assert (spot.wait(30), spot.stderr.read()) == (code, b"")


@pytest.mark.parametrize(
    ("blocks", "message"),
    [
        (iter([]), "is empty"),
        (iter([b"RIFF"]), "expected a Block"),
        ([Block(None, np.zeros(640), np.zeros(1, bool))], "must be int16"),
        ([Block(None, np.ones(1000, np.int16), np.zeros(1, bool))], "640 samples"),
        ([Block(None, np.zeros(640, np.int16), np.zeros(1, bool))], "is silent"),
    ],
)
def test_bad_blocks_are_refused(starter, blocks, message):
    with pytest.raises(InputError, match=f"<blocks>: .*{message}"):
        list(starter.spot(blocks))


def test_a_sliding_window_finds_each_repetition_and_little_else(tiny, tmp_path):
    a, b, c, d, *_ = tiny.bundle.card["words"]
    said = ["hello", a, b, "hello", c, None, d, "hello", a, c, "hello", b, d, "hello"]
    truth = WORD_AT + TAKE_SECONDS * np.flatnonzero([word == "hello" for word in said])
    file = write_talk(tmp_path / "talk.mp4", said)
    times = [hit.at for hit in tiny.spot(file)]
    near = np.abs(np.subtract.outer(times, truth)) < 0.2
    assert near.any(axis=0).sum() >= 4
    assert len(times) <= near.any(axis=0).sum() + 1
    whole = Recording(file, tiny.crop).whole()
    assert [hit.at for hit in tiny.spot(whole.part(n, 1) for n in range(whole.frames))] == times


def test_a_window_beside_a_base_word_gives_no_candidate(tiny):
    windows = "a.bB.Bc.deB"  # B is a base word, a small letter a candidate, and a dot neither
    verdicts = [Verdict([x] if x.islower() else [], x == "B") for x in windows]
    search = WindowSearch(tiny.bundle, None)
    search.verdicts = lambda tape, times: ((now, verdicts[now]) for now in times)
    scanned = [*search.scan(None, range(3)), *search.scan(None, range(3, len(windows)))]
    assert [(now, found) for now, found in scanned if found] == [(1, ["a"]), (9, ["d"])]


def test_the_lips_are_read_where_the_sound_track_is_silent(tiny, tmp_path):
    hello = write_take(tmp_path / "hello.mp4", "hello")
    silent = ffmpeg("-i", hello, "-c:v", "copy", "-af", "volume=0", tmp_path / "silent.mp4")
    hits = list(tiny.spot(silent, threshold=0))
    assert [hit.at for hit in hits] == [hit.at for hit in tiny.spot(hello, 0, "video")]
    assert hits[0].notes[0] == "the sound track is silent"
    with pytest.raises(InputError, match="silent.mp4: is silent"):
        list(tiny.spot(silent, only="audio"))


def test_each_stream_carries_on_while_the_other_is_missing_and_the_hits_say_when(tiny, tmp_path):
    whole = Recording(write_talk(tmp_path / "talk.mp4", ["hello"] * 3), tiny.crop).whole()
    both, lips, sound = (whole.part(n * whole.frames // 3, whole.frames // 3) for n in range(3))
    blocks = [both, replace(lips, audio=0 * lips.audio), replace(sound, video=0 * sound.video)]
    hits = list(tiny.spot(blocks, sensitivity=0.8))  # a tiny model is unsure of lips
    assert [hit.modality for hit in hits] == ["audio-visual", "video", "audio"]
    assert [hit.at for hit in hits] == pytest.approx(WORD_AT + TAKE_SECONDS * np.arange(3), abs=0.2)
    assert hits[-1].notes[:2] == ["no face from 2.32 to 3.48 s", "no sound from 1.16 to 2.32 s"]


@pytest.mark.parametrize("name", ["face-leaves.mp4", "picture-stops.mp4"])
def test_the_sound_of_a_real_recording_is_still_used_when_the_face_goes(tiny, shared, name):
    tiny.enroll("two", shared / "grid/s1/bbaf2n.mp4", at=TWO)
    hits, by_sound = (
        [hit for hit in tiny.spot(shared / "hard-recordings" / name, 0, only) if 1.4 < hit.at < 2.7]
        for only in (None, "audio")
    )
    assert [(hit.at, hit.modality) for hit in hits] == [(hit.at, "audio") for hit in by_sound]
    assert re.fullmatch(r"no face from .* to 3\.00 s", hits[0].notes[0])


def test_a_gap_of_two_hours_takes_no_memory(starter, shared):
    starter.enroll("the sentence", shared / "grid/s1/bbaf2n.mp4")
    tracemalloc.start()
    hits = list(starter.spot(shared / "hard-recordings/two-hour-gap.mka"))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert [hit.word for hit in hits] == ["the sentence"]
    assert peak < 10e6  # the samples alone are 230 MB


def test_a_word_after_a_long_gap_keeps_its_time(starter, said):
    sound = np.pad(said("computer", 5), (100 * SAMPLE_RATE, 0))
    starts = [hit.start for hit in starter.spot(np.tile(sound, 2))]
    assert starts == pytest.approx([100, 100 + len(sound) / SAMPLE_RATE], abs=0.2)


def test_a_format_1_bundle_spots_a_word(tmp_path):
    model = Recogniser(unpack_released(tmp_path / "released"))
    model.enroll("two", take := write_take(tmp_path / "two.mp4", "two"))
    assert "two" in [hit.word for hit in model.spot(take, threshold=0)]


@given(st.lists(st.integers(1, 500), min_size=1, max_size=8), st.integers(1, 7))
def test_a_tape_reaches_each_stride_once_and_holds_little(lengths, stride):
    frames = np.split(np.arange(1, sum(lengths) + 1, dtype=np.int16), np.cumsum(lengths)[:-1])
    tape = Tape(Block(None, n.repeat(SAMPLES_PER_FRAME), np.zeros(len(n), bool)) for n in frames)
    last = [tape.part(now - 1, now).audio[0] for times in tape.strides(stride, 0) for now in times]
    assert last == list(range(stride, sum(lengths) + 1, stride))
    assert tape.held.frames < 2 * KEPT


@given(st.integers(0, 99), st.lists(st.integers(1, 2), min_size=4, max_size=20), st.integers(0, 30))
def test_an_alignment_finds_a_warped_copy_of_its_take(seed, repeats, start):
    steps = torch.randn(60, 64, generator=torch.Generator().manual_seed(seed))
    steps[:, -1] = 3
    take, others = steps[: len(repeats)], steps[30:]
    stream = torch.cat([others[:start], take.repeat_interleave(torch.tensor(repeats), dim=0)])
    alignment = Alignment(torch.stack([-take.flip(1).abs(), take]))
    for step, (direction, weight) in enumerate(zip(*parts(stream), strict=True)):
        alignment.advance(direction, weight, step)
    wrong, right = alignment.likeness(alignment.lasts)
    assert wrong < 0.4
    assert right == pytest.approx(1, abs=1e-4)
    assert start <= alignment.starts[alignment.lasts[1]] <= start + sum(repeats[:2])


def test_a_voice_precedes_a_word_in_a_sentence_and_none_precedes_one_after_a_pause(talk):
    sound, spans = talk
    voicing = Voicing(5)
    for now in range(5, len(sound) // SAMPLES_PER_FRAME, 5):
        voicing.listen(cut(sound, (now - 25) * SAMPLES_PER_FRAME, SAMPLE_RATE), now)
    assert [voicing.precedes(round(start * FRAME_RATE)) for start, _ in spans] == [False, True]

"""Reading a pipe as it arrives."""

import io
import os
import threading
import tracemalloc

import av
import numpy as np
import pytest

from protocat.errors import InputError
from protocat.media import source
from protocat.media.clip import to_wav
from protocat.media.recording import Crop, Recording, joined
from protocat.recognition.excerpts import read_word
from tests.recordings import ffmpeg, write_talk

X264 = "-c:v libx264 -preset ultrafast -tune zerolatency -c:a aac"
LIVE_FORMATS = {  # with the seconds by which a block may trail the input
    "sound.wav": ("-vn", 0.12),
    "float.wav": ("-vn -c:a pcm_f32le -ar 48000 -ac 2", 0.13),
    "sound.webm": ("-vn", 0.12),
    "sound.ts": ("-vn -c:a aac -ar 48000 -pes_payload_size 0", 0.12),
    "both.webm": ("-c:v libvpx -deadline realtime -b:v 1M", 0.3),
    "both.ts": (f"{X264} -ar 48000 -pes_payload_size 0", 0.3),
    "both.mp4": (f"{X264} -g 10 -movflags frag_keyframe+empty_moov", 0.9),
}


class Trickle:
    """Gives a few bytes at a time, and cannot seek."""

    def __init__(self, data):
        self.file = io.BytesIO(data)

    def read(self, size):
        return self.file.read(min(size, 200))


@pytest.fixture(scope="module")
def talk(tmp_path_factory):
    return write_talk(tmp_path_factory.mktemp("live") / "talk.mp4", ["yes", "no"])


@pytest.mark.parametrize("name", LIVE_FORMATS)
def test_a_pipe_gives_what_its_file_does_as_it_arrives(talk, name):
    options, allowed = LIVE_FORMATS[name]
    path = ffmpeg("-i", talk, *options.split(), talk.with_name(name))
    with av.open(path) as container:
        start = (container.start_time or 0) / av.time_base
        packets = [p for p in container.demux(audio=0) if p.pos is not None and p.pts is not None]
        places = [p.pos for p in packets], [p.pts * float(p.time_base) - start for p in packets]
    pipe, blocks, delays = Trickle(path.read_bytes()), [], []
    for block in Recording(pipe, Crop()).blocks():
        delays.append(np.interp(pipe.file.tell(), *places) - sum(b.frames for b in blocks) / 25)
        blocks.append(block)
    assert max(delays[2:]) <= allowed
    assert delays[0] <= allowed + 0.1  # the format has to be recognised first
    np.testing.assert_equal(vars(joined(blocks)), vars(Recording(path, Crop()).whole()))


def test_live_sound_carries_on_when_the_camera_stops(talk):
    options = f"-vf trim=end=1 -af apad=whole_dur=9 {X264} -max_interleave_delta 100000"
    data = ffmpeg("-i", talk, *options.split(), talk.with_name("stops.ts")).read_bytes()
    recording = Recording(pipe := Trickle(data), Crop())
    early = sum(block.frames for block in recording.blocks() if pipe.file.tell() < len(data))
    assert early > 3 * 25
    assert recording.frames == pytest.approx(9 * 25, abs=4)
    assert recording.notes[0].startswith("no face from 1.")


def test_a_long_stream_is_read_in_constant_memory():
    peaks = []
    for seconds in (20, 20, 200):
        data = to_wav(np.arange(seconds * 16_000) % 20_000 // 10_000)
        stream = io.BufferedReader(io.BytesIO(data))
        stream.seekable = lambda: False
        tracemalloc.start()
        assert sum(block.frames for block in Recording(stream, Crop()).blocks()) == seconds * 25
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 100_000


def test_a_named_pipe_is_read_and_one_without_a_writer_is_refused(talk, tmp_path, monkeypatch):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Timer(0.1, pipe.write_bytes, [talk.read_bytes()]).start()
    piped, stored = (read_word(file, Crop(), 13, None, "audio") for file in (pipe, talk))
    assert np.array_equal(piped.clip.audio, stored.clip.audio)
    monkeypatch.setattr(source, "WRITER_WAIT", 0.01)
    for live in (True, False):
        with pytest.raises(InputError, match="pipe: is empty"):
            Recording(pipe, Crop(), live=live)


def test_an_interrupt_while_waiting_for_input_reaches_the_caller():
    class Interrupted(Trickle):
        def read(self, size):
            if self.file.tell() > 9000:
                raise KeyboardInterrupt
            return super().read(size)

    with pytest.raises(KeyboardInterrupt):
        list(Recording(Interrupted(to_wav(np.ones(16_000))), Crop()).blocks())

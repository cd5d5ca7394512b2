"""The page's server on loopback, and GRID's speaker as a camera and a microphone."""

import json
import struct
import threading
import time
from contextlib import contextmanager

import av
import numpy as np
import requests
from websockets.sync.client import connect

from protocat.config import FRAME_RATE, SAMPLES_PER_FRAME
from protocat.media.clip import cut, to_wav
from protocat.media.decode import whole_sound
from protocat.recognition.page.served import ServedModel
from protocat.recognition.page.server import Server, listening

TOKEN = "a-token-for-the-tests"
PATIENCE = 60  # seconds, which only a failing test spends
WIDTH, HEIGHT = 360, 288
PAUSE = 2 * FRAME_RATE
BIN_BLUE = ["bbaf2n", "bbal6n", "bbas1s", "bbaz4n", "bbbf6n", "bbbm1s"]
SET_WHITE = ["swab6n", "swai1s", "swao4n", "swau8n"]
AWKWARD = "<img src=x onerror=alert(1)> ../a/b?c=d&e#\"'%2F \u05e9\u05dc\u05d5\u05dd"


class Served:
    """A real server, in a thread so that torch is imported once."""

    def __init__(self, folder):
        self.folder, self.port = folder, 0
        self.start()

    def start(self, token=TOKEN):
        listener = listening(self.port)
        self.port, self.model = listener.getsockname()[1], ServedModel(self.folder)
        self.server = Server(self.model, token)
        self.thread = threading.Thread(target=self.server.run, args=[[listener]], daemon=True)
        self.thread.start()
        self.address = f"http://127.0.0.1:{self.port}"
        until(lambda: self.server.started)

    def stop(self):
        self.server.should_exit = True
        self.thread.join(PATIENCE)
        assert not self.thread.is_alive()

    def call(self, method, path, data=None, headers=None, stream=False, **query):
        headers = {"Authorization": f"Bearer {TOKEN}"} | (headers or {})
        with requests.Session() as session:
            session.trust_env = False  # no proxy
            return session.request(
                method, self.address + path, query, data, headers, timeout=PATIENCE, stream=stream
            )


@contextmanager
def serving(folder):
    served = Served(folder)
    try:
        yield served
    finally:
        served.stop()


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def stream_to(served, camera=False, token=TOKEN, **options):
    address = f"ws://127.0.0.1:{served.port}/api/stream?camera={camera}"
    headers = {"Authorization": f"Bearer {token}"}
    return connect(address, additional_headers=headers, proxy=None, max_queue=None, **options)


def frame(samples, picture=None):
    picture = np.zeros((0, 0), np.uint8) if picture is None else picture
    return struct.pack("<HH", *picture.shape[::-1]) + samples.tobytes() + picture.tobytes()


def play(client, pictures, sound, ahead=40):
    """As fast as the server can record it. Returns the events that came meanwhile."""
    events, unanswered = [], 0
    for number, samples in enumerate(sound.reshape(-1, 640)):
        client.send(frame(samples, None if pictures is None else pictures[number, :HEIGHT]))
        unanswered += 1
        while unanswered > ahead:
            events.append(json.loads(client.recv(PATIENCE)))
            unanswered -= events[-1]["type"] == "frame"
    return events


def outcome(client, events=()):
    events = list(events)
    while not (
        ends := [e for e in events if e["type"] in ("done", "failed", "cancelled", "error")]
    ):
        events.append(json.loads(client.recv(PATIENCE)))
    return ends[0]


def sentence(shared, name):
    """Its pictures in YUV 4:2:0 [frames, 432, 360], and its sound."""
    with av.open(path := shared / f"grid/s1/{name}.mp4") as container:
        pictures = np.stack([frame.to_ndarray() for frame in container.decode(video=0)])
    return pictures, cut(whole_sound(path), 0, len(pictures) * SAMPLES_PER_FRAME)


def commands(shared, *names):
    """The first two words of each sentence, such as "bin blue", each after a pause."""
    pictures, sounds = [], []
    for name in names:
        lines = (shared / f"grid/alignments/s1/{name}.align").read_text().splitlines()
        stop = round(int(lines[2].split()[1]) / 1000)
        frames, sound = sentence(shared, name)
        pictures.append(frames[[0] * PAUSE + list(range(stop))])
        sounds.append(np.pad(sound[: stop * SAMPLES_PER_FRAME], (PAUSE * SAMPLES_PER_FRAME, 0)))
    sound = np.concatenate(sounds) / 2
    room = np.random.default_rng(0).normal(0, 15, len(sound))
    return np.concatenate(pictures), (sound + room).astype(np.int16)


def said(shared, name):
    """One of those commands, as a WAV."""
    return to_wav(commands(shared, name)[1][PAUSE * SAMPLES_PER_FRAME :])


def write_devices(folder, pictures, sound):
    """Chromium reads them when a device is turned on, and plays them in a loop."""
    header = f"YUV4MPEG2 W{WIDTH} H{HEIGHT} F{FRAME_RATE}:1 Ip A1:1 C420jpeg\n".encode()
    video = header + b"".join(b"FRAME\n" + picture.tobytes() for picture in pictures)
    for name, content in {"camera.y4m": video, "microphone.wav": to_wav(sound)}.items():
        (folder / name).unlink(missing_ok=True)  # a device may still have the old one mapped
        (folder / name).write_bytes(content)


def chromium_flags(folder):
    return [
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-video-capture={folder / 'camera.y4m'}",
        f"--use-file-for-fake-audio-capture={folder / 'microphone.wav'}",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-gpu",
        "--disable-quic",
        "--disable-sync",
    ]

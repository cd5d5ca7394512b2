"""The page's server: its HTTP API, its stream, and whom it lets in."""

import io
import json
import os
import signal
import socket
import struct
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path
from urllib.parse import unquote, urlparse

import av
import numpy as np
import pytest
import requests
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import resample_poly
from websockets.exceptions import InvalidStatus

from protocat.errors import InputError
from protocat.media.clip import from_wav
from protocat.media.recording import Block, Crop, Recording
from protocat.recognition import Recogniser
from protocat.recognition.page import activities, api, stream
from protocat.recognition.page.frames import Frame, FrameReader
from protocat.recognition.page.served import ServedModel
from tests.commands import protocat
from tests.pages import (
    AWKWARD,
    BIN_BLUE,
    HEIGHT,
    PATIENCE,
    TOKEN,
    commands,
    frame,
    outcome,
    play,
    said,
    sentence,
    serving,
    stream_to,
    until,
)
from tests.projects import ROOT
from tests.recordings import write_take
from tests.test_released_formats import unpack_released


def test_another_program_enrols_predicts_plays_and_forgets(served, shared):
    for count, name in enumerate(BIN_BLUE[:2], 1):
        answer = served.call("POST", "/api/takes", said(shared, name), word=AWKWARD).json()
        assert (answer["word"], answer["clips"]) == (AWKWARD, count)
    query, recogniser = said(shared, BIN_BLUE[2]), Recogniser(served.folder)
    prediction = served.call("POST", "/api/predict", query).json()
    assert prediction == json.loads(json.dumps(asdict(recogniser.predict(io.BytesIO(query)))))
    assert prediction["word"] == AWKWARD

    (word,) = served.call("GET", "/api/model").json()["words"]
    assert [take["file"] for take in word["takes"]] == [None, None]
    first = f"/api/takes/{word['takes'][0]['id']}"
    assert from_wav(served.call("GET", first).content).tobytes() in said(shared, BIN_BLUE[0])
    assert [served.call("DELETE", first).status_code for _ in range(2)] == [204, 404]
    assert served.call("GET", first).status_code == 404
    assert recogniser.words() == {AWKWARD: 1}
    assert served.call("DELETE", "/api/words", word=AWKWARD).status_code == 204
    assert served.call("GET", "/api/model").json()["words"] == []


def test_a_model_with_base_words_is_served_and_shows_the_mouth_of_a_take(tmp_path):
    take = write_take(tmp_path / "hello.mp4", "hello").read_bytes()
    with serving(unpack_released(tmp_path / "model")) as served:
        assert served.call("POST", "/api/takes", take, word="new").json()["clips"] == 1
        model = served.call("GET", "/api/model").json()
        played = served.call("GET", f"/api/takes/{model['words'][-1]['takes'][0]['id']}")
    assert model["base"] and model["modalities"] == ["audio-visual"] and not model["learns_lips"]
    with av.open(io.BytesIO(played.content)) as container:
        assert (container.streams.video[0].width, len(container.streams.audio)) == (96, 1)


def test_bad_requests_get_one_clear_error_and_store_nothing(served, shared, monkeypatch):
    before, word = set(served.folder.iterdir()), said(shared, BIN_BLUE[0])
    monkeypatch.setattr(api, "LARGEST_UPLOAD", 2**20)
    form = {"Content-Type": "multipart/form-data; boundary=x"}
    for status, cause, path, body, options in [
        (400, "is empty", "takes", b"", {"word": "a"}),
        (400, "not a recording", "takes", b"plain text", {"word": "a"}),
        (400, "word: Field required", "takes", word, {}),
        (400, "printable", "takes", word, {"word": "\0"}),
        (400, "nothing at nan", "takes", word, {"word": "a", "at": "nan"}),
        (400, "no enrolled word", "predict", word, {}),
        (400, "threshold", "predict", word, {"threshold": 2}),
        (415, "not as a form", "takes", word, {"word": "a", "headers": form}),
        (413, "limit for an upload is 1 MB", "predict", bytes(2**20 + 1), {}),
        (413, "limit for an upload is 1 MB", "predict", iter([bytes(2**19)] * 3), {}),
        (404, "Not Found", "other", b"", {}),
    ]:
        response = served.call("POST", f"/api/{path}", body, **options)
        assert (response.status_code, cause in response.json()["error"]) == (status, True), cause
    assert set(served.folder.iterdir()) == before


def test_every_route_needs_the_token_and_this_host_and_origin(served):
    refusals = [
        (401, {"Authorization": None}),
        (401, {"Authorization": f"Bearer {TOKEN[:-1]}\xe9"}),
        (403, {"Host": f"example.org:{served.port}"}),
        (403, {"Host": "localhost.example.org"}),
        (403, {"Origin": "http://example.org"}),
        (403, {"Origin": f"http://127.0.0.1:{served.port + 1}"}),
        (403, {"Origin": "null"}),
    ]
    for route in api.router.routes:
        for method in getattr(route, "methods", ["GET"]):
            for status, headers in refusals:
                assert served.call(method, route.path, headers=headers).status_code == status
    own = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}  # as through a tunnel
    assert served.call("GET", "/api/model", headers=own).ok

    for options in [{"token": "wrong"}, {"origin": "http://example.org"}]:
        with pytest.raises(InvalidStatus, match="403"), stream_to(served, **options):
            pass
    with stream_to(served, token="", subprotocols=["protocat", TOKEN]) as client:
        assert client.subprotocol == "protocat"

    page = served.call("GET", "/", headers={"Authorization": None})
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    assert page.ok and TOKEN not in page.text and "my words" not in page.text
    assert served.call("GET", "/", headers={"Host": "example.org"}).status_code == 403
    for path in ("/docs", "/openapi.json", "/%2e%2e/api.py"):
        assert served.call("GET", path).status_code == 404


@pytest.mark.parametrize("rate", [8000, 16000, 44100, 48000])
def test_frames_of_any_rate_join_into_the_same_sound(rate):
    tone = 10000 * np.sin(np.arange(rate) * 2 * np.pi * 300 / rate)
    reader = FrameReader()
    pieces = [reader.read(frame(piece)).sound for piece in tone.astype("<i2").reshape(25, -1)]
    read, expected = np.concatenate(pieces), resample_poly(tone, 16000, rate)
    errors = [np.abs(np.roll(read, -delay) - expected)[100:-100].max() for delay in range(40)]
    assert min(errors) < 200


@given(st.integers(0, 70), st.integers(0, 70), st.integers(0, 6000))
def test_any_message_is_a_frame_or_an_input_error(width, height, length):
    try:
        picture, sound = FrameReader().read((struct.pack("<HH", width, height) * 1500)[:length])
    except InputError:
        return
    assert sound.shape == (640,) and (picture is None or picture.shape == (height, width))


def test_a_take_ends_by_itself_and_one_that_is_abandoned_is_not_kept(served, shared):
    sound = commands(shared, *BIN_BLUE[:2])[1]
    unfinished = commands(shared, BIN_BLUE[0])[1]
    for ending in ("cancel", "leave"):
        with stream_to(served) as client:
            client.send('{"do": "take", "word": "abandoned"}')
            events = play(client, None, unfinished)
            if ending == "cancel":
                client.send('{"do": "cancel"}')
                assert outcome(client, events)["type"] == "cancelled"
    with stream_to(served) as client:
        client.send('{"do": "take", "word": "bin blue", "id": 7}')
        assert outcome(client, play(client, None, sound)) == {"type": "done", "notes": [], "id": 7}
    (take,) = Recogniser(served.folder).examples()
    assert take.word == "bin blue" and take.clip.audio.tobytes() in sound.tobytes()
    assert take.speech[1] - take.speech[0] == pytest.approx(0.42, abs=0.2)  # by its alignment


def test_a_take_keeps_its_mouth_to_the_last_frame_and_short_talk_is_refused(served, shared):
    pictures, sound = sentence(shared, BIN_BLUE[0])
    for command in ({"do": "take", "word": "whole"}, {"do": "talk"}):
        with stream_to(served, camera=True) as client:
            client.send(json.dumps(command))
            events = play(client, pictures[:60], sound[: 60 * 640])
            client.send('{"do": "finish"}')
            assert outcome(client, events).get("notes", []) == []
    (take,) = Recogniser(served.folder).examples()
    from_file = Recording(shared / f"grid/s1/{BIN_BLUE[0]}.mp4", Crop()).whole().video
    assert take.clip.audio.tobytes() == sound[: 60 * 640].tobytes()
    assert np.corrcoef(take.clip.video.ravel(), from_file[:60].ravel())[0, 1] > 0.98

    until(lambda: served.model.learning.state["status"] != "running")
    model = served.call("GET", "/api/model").json()
    assert model["learning"]["error"].startswith("too little speech") and not model["keeps_talk"]


def test_a_stream_says_what_is_wrong_with_a_message(served):
    for message, cause in [
        (b"\1", "a frame is"),
        (frame(np.zeros(3, np.int16)), "sample rate"),
        ("{", "Invalid JSON"),
        ('{"do": "listen", "sensitivity": 7}', "sensitivity"),
        ('{"do": "listen"}', "no enrolled word"),
        ('{"do": "take", "word": "unknown"}', "already one of this model's answers"),
        ('{"do": "talk"}', "without the camera"),
    ]:
        with stream_to(served) as client:
            client.send(message)
            if "listen" in str(message):
                client.send(frame(np.zeros(640, np.int16)))
            assert cause in outcome(client)["error"]


def test_a_tracker_that_is_behind_skips_pictures_and_holds_a_bounded_backlog(wordless, shared):
    events, picture = [], commands(shared, BIN_BLUE[0])[0][0, :HEIGHT]
    live = stream.Stream(ServedModel(wordless), True, events.append)
    for _ in range(1000):
        live.put(Frame(picture, np.zeros(640, np.int16)))
    live.put(None)
    live.run()
    assert len(events[1:]) == stream.LONGEST_BACKLOG
    assert sum(not event["skipped"] for event in events[1:]) == stream.LIVE_BACKLOG
    assert events[-1]["mouth"]["y"] == pytest.approx(214 / HEIGHT, abs=0.04)


def test_a_listener_that_is_behind_skips_to_the_present_and_keeps_its_times(served, shared):
    for name in BIN_BLUE[:3]:
        served.call("POST", "/api/takes", said(shared, name), word="bin blue")
    sound = np.roll(commands(shared, *[BIN_BLUE[3]] * 10)[1], -10 * 640)
    events, channel = [], activities.Channel(watches=False, records=False)
    for samples in sound.reshape(-1, 640):
        channel.put(Block(None, samples, np.zeros(1, bool)))
    channel.end(keep=True)
    activities.Listen(do="listen").perform(served.model, channel, events.append)
    assert [event["type"] for event in events] == ["behind", "hit", "done"]
    assert events[1]["end"] == pytest.approx(len(sound) / 16000 - 0.4, abs=0.2)


def test_the_command_opens_the_browser_and_keeps_the_token_to_itself(wordless, tmp_path):
    (browser := tmp_path / "browser").write_text(f'#!/bin/sh\necho "$@" > {tmp_path}/arguments\n')
    browser.chmod(0o700)
    command = [sys.executable, "-m", "pipeline_steps.cli", "serve", wordless, "--port", "0"]
    environment = os.environ | {"BROWSER": str(browser), "PYTHONPATH": str(ROOT)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=environment, **pipes) as server, requests.Session() as web:
        try:
            printed = server.stdout.readline() + server.stdout.readline()
            address, token = Path(printed.split()[-1]).read_text().strip().split("#token=")
            assert address in printed and token not in printed
            arguments = until(lambda: "".join(map(Path.read_text, tmp_path.glob("arguments"))))
            opened = Path(unquote(urlparse(arguments.strip()).path))
            assert token not in arguments and f"{address}#token={token}" in opened.read_text()
            assert opened.parent.stat().st_mode & 0o077 == 0
            assert address.startswith("http://127.0.0.1:")

            web.trust_env, web.headers["Authorization"] = False, f"Bearer {token}"
            hits = web.get(f"{address}api/hits", stream=True, timeout=PATIENCE)
            server.send_signal(signal.SIGINT)
            assert (hits.status_code, hits.content) == (200, b"")
            assert server.communicate(timeout=PATIENCE) == ("", "")
        finally:
            server.kill()
    assert server.returncode == 0 and not opened.exists()


def test_a_busy_port_a_missing_model_and_a_weak_token_get_one_line(tmp_path, monkeypatch):
    def error(port):
        (line,) = protocat("serve", tmp_path / "absent", "--port", port, fails=True).splitlines()
        return line

    with socket.create_server(("127.0.0.1", 0)) as busy:
        assert f"port {busy.getsockname()[1]} is in use" in error(busy.getsockname()[1])
    assert "absent: not a model" in error(0)
    monkeypatch.setenv("PROTOCAT_TOKEN", "short")
    assert "PROTOCAT_TOKEN: must be at least 16" in error(0)

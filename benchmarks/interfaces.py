"""Each way in to the starter model, on a usual input and on ten times as much.

python -m benchmarks.interfaces FOLDER

FOLDER is as for `benchmarks.starter`. A row's baseline is ten times the usual input's time, so a
ratio under 1 means that the time grows faster than the input.
"""

import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import requests
import torch

from benchmarks.measure import Row, cpu_clock, show
from benchmarks.starter import WORDS, shell
from protocat.config import SAMPLE_RATE
from protocat.media.clip import cut, to_wav
from protocat.media.decode import whole_sound
from protocat.recognition import Recogniser
from protocat.recognition.page.served import ServedModel
from protocat.recognition.page.server import Server, listening

TOKEN, USUAL_TAKES, USUAL_STREAM = "for-the-benchmark", 50, 30


@contextmanager
def page(model: Path) -> Iterator[Callable[..., None]]:
    """Gives a way to call its API. It runs in this process, so that its CPU time is counted."""
    listener, server = listening(0), Server(ServedModel(model), TOKEN)
    address = f"http://127.0.0.1:{listener.getsockname()[1]}/api"
    (thread := threading.Thread(target=server.run, args=[[listener]])).start()
    while not server.started:
        time.sleep(0.05)
    with requests.Session() as session:
        session.trust_env, session.headers["Authorization"] = False, f"Bearer {TOKEN}"

        def call(path: str, file: Path | None = None) -> None:
            method, body = ("POST", file.read_bytes()) if file else ("GET", None)
            session.request(method, f"{address}/{path}", data=body).raise_for_status()

        try:
            yield call
        finally:
            server.should_exit = True
            thread.join()


def in_a_row(files: list[Path], seconds: int, path: Path) -> Path:
    sounds = [cut(whole_sound(file), 0, SAMPLE_RATE) for file in files[:seconds]]
    path.write_bytes(to_wav(np.concatenate(sounds)))
    return path


def timings(files: list[Path], scale: int, folder: Path) -> dict[str, float]:
    """The takes, the query and the stream all grow with `scale`."""
    for number, file in enumerate(files[: scale * USUAL_TAKES]):
        (word := folder / "takes" / f"word {number % WORDS}").mkdir(parents=True, exist_ok=True)
        shutil.copy(file, word / f"{number}{file.suffix}")
    query = in_a_row(files[::-1], scale, folder / "query.wav")
    stream = in_a_row(files[::-1], scale * USUAL_STREAM, folder / "stream.wav")
    model, seconds = folder / "model", {}
    recogniser = Recogniser.new(model)

    def record(stage: str, work: Callable[[], object]) -> None:
        started = cpu_clock()
        work()
        seconds[stage] = cpu_clock() - started

    record("enrol a folder, in Python", partial(recogniser.enroll_folder, folder / "takes"))
    recogniser.predict(query)
    record("predict, in Python", partial(recogniser.predict, query))
    record("predict, from the shell", partial(shell, "predict", model, query))
    record("check, from the shell", partial(shell, "check", model))
    with page(model) as call:
        call("model")
        call("predict", query)
        record("predict, on the page", partial(call, "predict", query))
        record(
            "enrol and list, on the page", lambda: [call("takes?word=a", files[-1]), call("model")]
        )
    few = Recogniser.new(folder / "few")
    few.enroll("word", files[:3])
    record("spot, in Python", lambda: list(few.spot(stream)))
    record("spot, from the shell", partial(shell, "spot", folder / "few", stream))
    short = in_a_row(files[::-1], USUAL_STREAM, folder / "short.wav")
    record("spot with many takes, in Python", lambda: list(recogniser.spot(short)))
    return seconds


def interfaces(folder: Path) -> Iterator[Row]:
    torch.set_num_threads(1)  # idle threads spin, which counts as CPU time
    files = list(np.random.default_rng(1).permutation(sorted(folder.glob("*/*"))))
    with tempfile.TemporaryDirectory() as scratch:
        usual, large = (timings(files, scale, Path(scratch, str(scale))) for scale in (1, 10))
    for stage in usual:
        yield Row(stage, "ten times the usual", large[stage], 10 * usual[stage], "CPU-s")


if __name__ == "__main__":
    for row in interfaces(Path(sys.argv[1])):
        show(row)

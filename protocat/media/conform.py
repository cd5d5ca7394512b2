"""ffmpeg's part: making an irregular picture regular, and writing a preview."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import ffmpeg
import imageio_ffmpeg
import numpy as np

from protocat.config import FRAME_RATE
from protocat.errors import InputError

LARGEST_SIDE = 540  # of the shorter side; more adds nothing to a mouth of 96 pixels


def executable() -> str:
    return shutil.which("ffmpeg") or imageio_ffmpeg.get_ffmpeg_exe()


def conformed_frames(path: Path, stream: int) -> Iterator[np.ndarray]:
    """Grey frames [height, width], turned upright and picked by timestamp at 25 a second."""
    shrink = f"min(1,{LARGEST_SIDE}/min(iw*sar,ih))"
    command = (
        ffmpeg.input(str(path.absolute()), threads=1)[str(stream)]
        .filter("fps", FRAME_RATE, start_time=0)
        .filter("scale", f"iw*sar*{shrink}", f"ih*{shrink}", flags="area")
        .output("pipe:", format="yuv4mpegpipe", pix_fmt="gray", color_range="pc")
        .global_args("-nostdin", "-loglevel", "error")
        .compile(executable())
    )
    with (
        tempfile.TemporaryFile("w+", errors="replace") as messages,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=messages) as process,
    ):
        assert process.stdout is not None
        size = [int(field[1:]) for field in process.stdout.readline().split()[1:3]]
        while process.stdout.readline():  # each frame follows a line of its own
            pixels = process.stdout.read(size[0] * size[1])
            yield np.frombuffer(pixels, np.uint8).reshape(size[::-1])
        if process.wait():
            messages.seek(0)
            raise InputError(f"{path}: cannot be decoded ({messages.readline().strip()})")

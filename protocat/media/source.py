"""What a recording may be given as: a path, a binary file, or samples in memory."""

import io
import os
import select
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike

from protocat.config import SAMPLE_RATE
from protocat.errors import InputError
from protocat.media.clip import to_int16, to_wav

# Samples are a numpy array or a torch tensor: at 16 kHz, or in a pair with their rate.
Source = str | os.PathLike[str] | BinaryIO | ArrayLike | tuple[ArrayLike, int]

WRITER_WAIT = 3  # seconds for a program to open the other end of a named pipe
MOST_CHANNELS = 16
LOWEST_RATE, HIGHEST_RATE = 4_000, 384_000
LARGEST_PIPED = 256 * 2**20  # bytes, of a pipe that is read whole


def name_of(source: object) -> str:
    """For errors and notes."""
    if isinstance(source, str | os.PathLike):
        return os.fsdecode(source)
    if not hasattr(source, "read"):
        return "<clip>" if hasattr(source, "streams") else "<samples>"
    name = getattr(source, "name", None)
    return name if isinstance(name, str) else "<stream>"


def binary_file(source: Any, name: str) -> AbstractContextManager[BinaryIO]:
    """A file that the caller opened is left open."""
    if isinstance(source, str | os.PathLike):
        return open_pipe(Path(source)) if Path(source).is_fifo() else open(source, "rb")
    if isinstance(source, io.TextIOBase):
        raise InputError(f"{name}: is open as text; open it in binary mode")
    if hasattr(source, "read"):
        return nullcontext(source)
    is_pair = isinstance(source, tuple) and len(source) == 2
    samples, rate = source if is_pair else (source, SAMPLE_RATE)
    check_rate(rate, name)
    return io.BytesIO(to_wav(interleaved(samples, name), round(rate)))


def open_pipe(path: Path) -> BinaryIO:
    """A plain `open` would wait for ever for a writer. This pipe reads as empty without one."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    select.select([descriptor], [], [], WRITER_WAIT)
    os.set_blocking(descriptor, True)
    return open(descriptor, "rb")


def is_seekable(file: BinaryIO) -> bool:
    return hasattr(file, "seekable") and file.seekable()


def drained(file: BinaryIO, name: str) -> BinaryIO:
    """All of a pipe, as a file in memory: an ordinary MP4 can only be read from its end."""
    content = io.BytesIO()
    while piece := file.read(2**20):
        content.write(piece)
        if content.tell() > LARGEST_PIPED:
            raise InputError(f"{name}: exceeds {LARGEST_PIPED >> 20} MB, the limit for a pipe")
    content.seek(0)
    return content


def check_rate(rate: object, name: str) -> None:
    if not (isinstance(rate, int | float | np.integer) and LOWEST_RATE <= rate <= HIGHEST_RATE):
        raise InputError(
            f"{name}: the sample rate must be from {LOWEST_RATE} to {HIGHEST_RATE} Hz, "
            f"not {rate!r:.30}"
        )


def interleaved(samples: Any, name: str) -> np.ndarray:
    """int16 [samples, channels], from integers or floats with their channels on either axis."""
    if hasattr(samples, "detach"):  # a tensor, known without importing torch
        samples = (samples.float() if samples.is_floating_point() else samples).detach().cpu()
    array = np.asarray(samples)
    if array.dtype.kind not in "iuf" or array.ndim == 0:
        raise InputError(f"{name}: expected a path, a binary file or an array of samples")
    if array.size == 0:
        raise InputError(f"{name}: is empty")
    channels = array.size // max(array.shape)
    if array.squeeze().ndim > 2 or channels > MOST_CHANNELS:
        raise InputError(f"{name}: expected [samples] or [channels, samples], not {array.shape}")
    array = np.moveaxis(array, int(np.argmax(array.shape)), 0).reshape(-1, channels)
    if array.dtype == np.int16:
        return array
    values = array.astype(np.float32)
    if not np.isfinite(values).all():
        raise InputError(f"{name}: holds values that are not finite")
    if array.dtype.kind == "u":
        values -= np.iinfo(array.dtype).max // 2 + 1
    # Wider integers, and floats that were never scaled, do not say what their full scale is.
    return to_int16(values / max(np.abs(values).max(), 1))

"""Handing FFmpeg one file and nothing else, and choosing the streams that a player would."""

import math
from collections.abc import Sequence
from typing import Any, BinaryIO, TypeVar

import av
from av.container import InputContainer
from av.stream import Disposition, Stream

from protocat.errors import InputError
from protocat.media import wav

MOST_PIXELS = 4096 * 2304  # a decoder holds up to 17 frames
OPTIONS = {
    "protocol_whitelist": "none",  # so a playlist can open neither files nor addresses
    "max_pixels": str(MOST_PIXELS),
    "fpsprobesize": "0",  # timestamps are used, so there is no need to wait for a frame rate
}
SomeStream = TypeVar("SomeStream", bound=Stream)


class InterruptedReadError(Exception):
    """Carries a Ctrl-C through PyAV, which passes on ordinary exceptions alone."""


class Pipe:
    """A stream that gives FFmpeg what has arrived, where a file waits to fill its buffer."""

    def __init__(self, file: BinaryIO) -> None:
        self.read_some = getattr(file, "read1", file.read)
        self.held = b""  # looked at, but not yet read
        self.remaining = math.inf

    def read(self, size: int) -> bytes:
        size = int(min(size, self.remaining))
        if self.held:
            data, self.held = self.held[:size], self.held[size:]
        else:
            try:
                data = self.read_some(size)
            except KeyboardInterrupt:
                self.remaining = 0
                raise InterruptedReadError from None
        self.remaining -= len(data)
        return data

    def peek(self, size: int) -> bytes:
        """The next `size` bytes after those that are held, which are then held too."""
        start = len(self.held)
        while (missing := start + size - len(self.held)) and (more := self.read_some(missing)):
            self.held += more
        return self.held[start:]


def open_container(file: Any, format: str | None = None, **options: str) -> InputContainer:
    return av.open(file, "r", format, options=OPTIONS | options, metadata_errors="ignore")


def open_live(file: BinaryIO, name: str) -> InputContainer:
    pipe = Pipe(file)
    header = wav.read_header(pipe.peek)
    if not pipe.held:
        raise InputError(f"{name}: is empty: nothing was written to the pipe")
    if header is None or header.raw_format is None:
        return open_container(pipe)
    pipe.held, pipe.remaining = b"", header.data_size or math.inf
    layout = f"{header.channels}C"
    return open_container(pipe, header.raw_format, sample_rate=str(header.rate), ch_layout=layout)


def chosen(streams: Sequence[SomeStream]) -> SomeStream | None:
    """Of those that can be decoded, the default one, or else the first. Cover art is no picture."""
    usable = [
        stream
        for stream in streams
        if stream.codec_context is not None and Disposition.attached_pic not in stream.disposition
    ]
    return max(usable, key=lambda stream: Disposition.default in stream.disposition, default=None)

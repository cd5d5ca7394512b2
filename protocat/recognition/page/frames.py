"""What the page sends 25 times a second: 40 ms of sound, and the picture that goes with it.

Raw frames, unlike a browser's WebM, arrive at once, and any of them can be left out.
"""

import struct
from typing import NamedTuple

import av
import numpy as np

from protocat.config import FRAME_RATE, SAMPLES_PER_FRAME
from protocat.errors import InputError
from protocat.media.clip import cut
from protocat.media.sound import Mixer, format_of
from protocat.media.source import check_rate

HEADER = struct.Struct("<HH")  # the picture's width and height, or zeros
LARGEST_FRAME = 2**20  # bytes
SMALLEST_SIDE = 64


class Frame(NamedTuple):
    picture: np.ndarray | None  # uint8 [height, width]
    sound: np.ndarray  # int16 [640]


class FrameReader:
    """Reads one stream's messages: the header, mono int16 samples, and then grey pixels."""

    def __init__(self) -> None:
        self.mixer: Mixer | None = None

    def read(self, message: bytes) -> Frame:
        width, height = HEADER.unpack_from(message.ljust(HEADER.size))
        pixels = len(message) - width * height
        count, is_odd = divmod(pixels - HEADER.size, 2)
        if count <= 0 or is_odd or (width + height and min(width, height) < SMALLEST_SIDE):
            raise InputError(
                "a frame is its picture's width and height, 40 ms of 16-bit samples, and a byte "
                f"for each pixel; a picture's sides are at least {SMALLEST_SIDE}"
            )
        picture = np.frombuffer(message[pixels:], np.uint8).reshape(height, width)
        samples = np.frombuffer(message, "<i2", count, HEADER.size)
        return Frame(picture if picture.size else None, self.resampled(samples))

    def resampled(self, samples: np.ndarray) -> np.ndarray:
        """Their number gives their rate."""
        check_rate(rate := len(samples) * FRAME_RATE, "a frame")
        frame = av.AudioFrame.from_ndarray(samples[None], "s16", "mono")
        frame.sample_rate = rate
        if self.mixer is None or self.mixer.format != format_of(frame):
            self.mixer = Mixer(frame)
        mono = self.mixer.mono(frame)  # the first falls short by the resampler's delay
        return cut(mono, len(mono) - SAMPLES_PER_FRAME, SAMPLES_PER_FRAME)

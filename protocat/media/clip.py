"""Mouth crops with their sound, and the bytes that a shard holds for them."""

import io
import math
import wave
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from protocat.config import CROP_SIZE, FRAME_RATE, SAMPLE_RATE, SAMPLES_PER_FRAME

JPEG_QUALITY = 85  # the authors'


@dataclass(frozen=True)
class Clip:
    """`video` is uint8 [frames, 96, 96] and `audio` int16 [samples]. Either may be absent."""

    video: np.ndarray | None
    audio: np.ndarray | None

    @property
    def streams(self) -> dict[str, np.ndarray]:
        both = {"audio": self.audio, "video": self.video}
        return {name: values for name, values in both.items() if values is not None}

    @property
    def frames(self) -> int:
        if self.video is not None:
            return len(self.video)
        return len(self.streams["audio"]) // SAMPLES_PER_FRAME

    def only(self, streams: Collection[str]) -> "Clip":
        return Clip(*(self.streams.get(s) if s in streams else None for s in ("video", "audio")))

    def window(self, first: int, frames: int, samples: int | None = None) -> "Clip":
        """Cut from frame `first`. Beyond the ends the picture holds still, in silence."""
        video = audio = None
        if self.video is not None:
            video = self.video.take(range(first, first + frames), axis=0, mode="clip")
        if self.audio is not None:
            length = samples or frames * SAMPLES_PER_FRAME
            audio = cut(self.audio, first * SAMPLES_PER_FRAME, length)
        return Clip(video, audio)


def first_frame(centre: float, frames: int, total: int) -> int:
    """Where a window around `centre` seconds starts, moved inward at a recording's ends."""
    if total < frames:
        return (total - frames) // 2
    return min(max(int(centre * FRAME_RATE - frames / 2 + 0.5 + 1e-6), 0), total - frames)


def cut(sound: np.ndarray, start: int, length: int) -> np.ndarray:
    """`length` samples from `start`, with zeros where that runs past either end."""
    lead = min(max(-start, 0), length)
    piece = sound[max(start, 0) :][: length - lead]
    return np.pad(piece, (lead, length - lead - len(piece)))


def to_jpeg(video: np.ndarray) -> bytes:
    """All frames as one tall picture: 96 is a multiple of JPEG's block, so none bleeds."""
    import cv2

    options = [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY]
    return cv2.imencode(".jpg", video.reshape(-1, CROP_SIZE), options)[1].tobytes()


def from_jpeg(data: bytes) -> np.ndarray:
    import cv2

    picture = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_GRAYSCALE)
    return np.reshape(picture, (-1, CROP_SIZE, CROP_SIZE))  # type: ignore[arg-type]


def to_int16(samples: np.ndarray) -> np.ndarray:
    """From floats whose full scale is 1."""
    return np.rint(samples * 32768).clip(-32768, 32767).astype(np.int16)


def to_wav(audio: np.ndarray, rate: int = SAMPLE_RATE) -> bytes:
    """`audio` is [samples] or [samples, channels]."""
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((math.prod(audio.shape[1:]), 2, rate, 0, "NONE", ""))
        file.writeframes(audio.astype("<i2").tobytes())
    return buffer.getvalue()


def from_wav(data: bytes) -> np.ndarray:
    with wave.open(io.BytesIO(data)) as file:
        return np.frombuffer(file.readframes(file.getnframes()), "<i2")

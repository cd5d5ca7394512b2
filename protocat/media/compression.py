"""What a poor camera and a low bit rate do to a picture, for training on."""

from fractions import Fraction

import av
import numpy as np

from protocat.config import FRAME_RATE

QUALITIES = (24, 40)  # H.264's rate factor, from good to poor
DIMMEST = 0.45  # a dim picture loses more, since the codec rounds away what is faint


def degraded(video: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """uint8 [frames, height, width], dimmed and passed through H.264, both to a random degree."""
    encoder, decoder = av.CodecContext.create("libx264", "w"), av.CodecContext.create("h264", "r")
    encoder.height, encoder.width = video.shape[1:]
    encoder.pix_fmt, encoder.framerate, encoder.thread_count = "gray", Fraction(FRAME_RATE), 1
    encoder.options = {"crf": str(rng.integers(*QUALITIES)), "preset": "veryfast"}
    dimmed = (video * rng.uniform(DIMMEST, 1)).round().astype(np.uint8)
    frames = [av.VideoFrame.from_ndarray(picture, "gray") for picture in dimmed]
    packets = [packet for frame in [*frames, None] for packet in encoder.encode(frame)]
    decoded = [frame for packet in [*packets, None] for frame in decoder.decode(packet)]
    return np.stack([frame.to_ndarray(format="gray") for frame in decoded])

"""A cartoon talker. Words are strings of shared sounds, so that what is learnt carries over.

Some sounds look alike (B, M) and others sound alike (M, N), so neither modality is enough.
"""

import random
import zlib
from pathlib import Path

import av
import cv2
import numpy as np

from protocat.config import FRAME_RATE, SAMPLE_RATE, SAMPLES_PER_FRAME

FRAMES, SIDE, MOUTH = 29, 256, (127, 163)
# Lips: opening, width and teeth. Sound: two formants in Hz, voice and hiss.
SOUNDS = {
    "A": (1.0, 0.6, 0.2, 750, 1250, 1.0, 0.0),
    "E": (0.6, 0.9, 0.6, 500, 1900, 1.0, 0.0),
    "I": (0.3, 1.0, 0.9, 320, 2300, 1.0, 0.0),
    "O": (0.7, 0.1, 0.0, 480, 900, 1.0, 0.0),
    "U": (0.3, 0.0, 0.0, 340, 850, 1.0, 0.0),
    "B": (0.0, 0.5, 0.0, 220, 800, 0.2, 0.1),
    "M": (0.0, 0.5, 0.0, 280, 1300, 0.5, 0.0),
    "N": (0.3, 0.6, 0.7, 280, 1400, 0.5, 0.0),
    "F": (0.1, 0.6, 1.0, 400, 1500, 0.0, 0.3),
    "S": (0.2, 0.9, 1.0, 400, 1700, 0.0, 0.6),
    "K": (0.5, 0.6, 0.3, 300, 2000, 0.1, 0.4),
}
VOWELS, CONSONANTS = "AEIOU", "BMNFSK"


def vocabulary(size: int) -> list[str]:
    syllables = [consonant + vowel for consonant in CONSONANTS for vowel in VOWELS]
    words = [
        first + second + last for first in syllables for second in syllables for last in CONSONANTS
    ]
    return random.Random(0).sample(words, size)


def gestures(word: str, rng: np.random.Generator) -> np.ndarray:
    """The values of SOUNDS at each frame [frames, 7], with other speech on both sides."""
    before, after = ("".join(rng.choice(list(SOUNDS), 4)) for _ in range(2))
    targets = np.array([SOUNDS[sound] for sound in before + word + after])
    targets *= rng.normal(1, 0.1, targets.shape)
    times = np.cumsum(rng.uniform(0.85, 1.15, len(targets))) * rng.uniform(2.9, 3.4)
    times += FRAMES / 2 + rng.normal(0, 0.5) - times[len(times) // 2]
    return np.stack([np.interp(np.arange(FRAMES), times, values) for values in targets.T], axis=1)


def voice(track: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    samples = np.arange(FRAMES * SAMPLES_PER_FRAME)
    pitch, tract = rng.uniform(110, 220), rng.uniform(0.92, 1.08)
    harmonics = pitch * np.arange(1, 2800 // pitch)
    gains = (
        sum(np.exp(-(((harmonics - tract * track[:, [f]]) / 160) ** 2)) for f in (3, 4))
        * track[:, [5]]
    )
    phases = (2 * np.pi / SAMPLE_RATE * harmonics).astype(np.float32)[:, None] * samples.astype(
        np.float32
    )
    smooth = cv2.resize(
        np.vstack([gains.T, track[:, 6]]).astype(np.float32), (len(samples), len(harmonics) + 1)
    )
    hiss, room = rng.standard_normal((2, len(samples)))
    sound = (smooth[:-1] * np.sin(phases)).sum(axis=0) + smooth[-1] * np.diff(hiss, prepend=0)
    return (0.08 * (sound + rng.uniform(0.1, 0.7) * room)).astype(np.float32)


def pictures(track: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    skin, size = int(rng.integers(120, 200)), rng.uniform(0.85, 1.15)
    x, y = MOUTH + rng.normal(0, 2, 2)
    frames = np.full((FRAMES, SIDE, SIDE), 60, np.uint8)
    frames[:] = cv2.ellipse(frames[0], ((128, 128), (150, 210), 0), (skin,), -1)
    for frame, (opening, width, teeth) in zip(frames, np.maximum(track[:, :3], 0), strict=True):
        across, down = size * (30 + 26 * width), size * (1 + 30 * opening)
        shapes = [
            ((98, 100), (22, 10), 30),
            ((158, 100), (22, 10), 30),
            ((x, y), (across + 10, down + 14), skin - 50),
            ((x, y), (across, down), 25),
            ((x, y - down / 4), (0.7 * across, 7 * teeth), 230),
        ]
        for centre, axes, shade in shapes:
            cv2.ellipse(frame, (centre, axes, 0), (shade,), -1, cv2.LINE_AA)
    return frames


def write_clip(path: Path) -> None:
    """WORD/FOLDER/WORD_00001.mp4, in LRW's codecs. The content depends on that name alone."""
    rng = np.random.default_rng(zlib.crc32("/".join(path.parts[-3:]).encode()))
    track = gestures(path.parts[-3], rng)
    encode(path, pictures(track, rng), voice(track, rng))


def encode(path: Path, frames: np.ndarray, samples: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        video = container.add_stream("mpeg4", FRAME_RATE, width=SIDE, height=SIDE, bit_rate=400_000)
        video.codec_context.thread_count = 1
        audio = container.add_stream("aac", SAMPLE_RATE, {"aac_coder": "fast"}, layout="mono")
        planes = np.full((SIDE * 3 // 2, SIDE), 128, np.uint8)
        for picture in frames:
            planes[:SIDE] = picture
            container.mux(video.encode(av.VideoFrame.from_ndarray(planes.copy(), "yuv420p")))
        sound = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
        sound.sample_rate, sound.pts = SAMPLE_RATE, 0
        container.mux([*video.encode(), *audio.encode(sound), *audio.encode()])

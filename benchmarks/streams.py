"""Long recordings with known words in them, for `benchmarks.spotting`."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pipeline_steps.corpora.grid import spoken_words
from protocat.config import FRAME_RATE, SAMPLE_RATE, SAMPLES_PER_FRAME
from protocat.media.clip import cut, to_int16
from protocat.media.decode import whole_sound
from protocat.media.locate import speech, strongest
from protocat.media.recording import Block, Crop, Recording, joined

NOISE_DECIBELS = 10
BEFORE, AFTER = SAMPLE_RATE, SAMPLE_RATE * 6 // 10  # samples around a phrase
MARGIN = SAMPLE_RATE // 25
HALF = 0.55


class Said(NamedTuple):
    word: str
    start: float
    end: float
    file: Path


@dataclass(frozen=True)
class Stream:
    block: Block
    said: list[Said]

    @property
    def seconds(self) -> float:
        return self.block.frames / FRAME_RATE

    def start(self, seconds: int) -> "Stream":
        said = [word for word in self.said if word.end < seconds]
        return Stream(self.block.part(0, seconds * FRAME_RATE), said)


Piece = tuple[Block, list[Said]]


def in_a_row(pieces: list[Piece]) -> Stream:
    said, frames = [], 0
    for block, words in pieces:
        offset = frames / FRAME_RATE
        said += [w._replace(start=w.start + offset, end=w.end + offset) for w in words]
        frames += block.frames
    return Stream(joined([block for block, _ in pieces]), said)


def piece(sound: np.ndarray, *said: Said) -> Piece:
    frames = -(-len(sound) // SAMPLES_PER_FRAME)
    return Block(None, cut(sound, 0, frames * SAMPLES_PER_FRAME), np.zeros(frames, bool)), [*said]


def limited(samples: np.ndarray) -> np.ndarray:
    return to_int16(samples / max(np.abs(samples).max(), 32768))


def background(voices: Path, part: str) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Read speech and noises. Odd readers and the third fold are for testing."""
    is_test = part == "test"
    readings = sorted(voices.glob("read-speech/*.opus"))
    noises = sorted(voices.glob("noise/*/*"))
    return (
        [whole_sound(p) for p in readings if int(p.name.split("-")[0]) % 2 == is_test],
        [whole_sound(p) for p in noises if p.name.startswith("3") == is_test],
    )


def spoken_span(sound: np.ndarray) -> tuple[float, float]:
    found = strongest(speech(sound))
    return (found.start, found.end) if found else (0, len(sound) / SAMPLE_RATE)


def spliced(phrase: np.ndarray, reading: np.ndarray, level: float) -> np.ndarray:
    around = cut(reading, len(reading) // 3, BEFORE + AFTER) * (level / reading.std())
    return limited(np.concatenate([around[: BEFORE - MARGIN], phrase, around[BEFORE:]]))


def halves(files: list[Path], readings: list[np.ndarray]) -> Stream:
    """A little over the first half of each phrase, and then the second, inside read speech."""
    rng, pieces = np.random.default_rng(1), []
    for sound in map(whole_sound, files):
        phrase = sound[slice(*(int(time * SAMPLE_RATE) for time in spoken_span(sound)))]
        length = int(HALF * len(phrase))
        for half in (phrase[:length], phrase[-length:]):
            pieces.append(piece(spliced(half, readings[rng.integers(len(readings))], phrase.std())))
    return in_a_row(pieces)


def settings(
    words: dict[Path, str], readings: list[np.ndarray], noises: list[np.ndarray]
) -> dict[str, Stream]:
    """Each file's word: among all of the background, inside a sentence, in noise."""
    rng = np.random.default_rng(0)
    alone, inside, noisy = [piece(sound) for sound in readings + noises], [], []
    for file, word in words.items():
        sound = whole_sound(file)
        start, end = spoken_span(sound)
        alone.append(piece(sound, Said(word, start, end, file)))

        first, length = int(start * SAMPLE_RATE), int((end - start) * SAMPLE_RATE)
        level = cut(sound, first, length).std()
        said = Said(word, BEFORE / SAMPLE_RATE, (BEFORE + length) / SAMPLE_RATE, file)
        phrase = cut(sound, first - MARGIN, length + 2 * MARGIN)
        inside.append(piece(spliced(phrase, readings[rng.integers(len(readings))], level), said))

        padded, noise = (
            cut(sound, first - BEFORE, BEFORE + length + AFTER),
            noises[rng.integers(len(noises))],
        )
        noise = np.resize(noise[noise != 0], len(padded))  # much of a bark's file is silence
        gain = level / noise.std() * 10 ** (-NOISE_DECIBELS / 20)
        noisy.append(piece(limited(padded + gain * noise), said))
    return {
        "alone": in_a_row([alone[n] for n in rng.permutation(len(alone))]),
        "in a sentence": in_a_row(inside),
        "in noise": in_a_row(noisy),
    }


def sentences(videos: list[Path], crop: Crop) -> Stream:
    """Of GRID, in its layout."""
    pieces = []
    for video in videos:
        words = video.parents[1] / "alignments" / video.parent.name / f"{video.stem}.align"
        said = [Said(*word, video) for word in spoken_words(words)]
        pieces.append((Recording(video, crop).whole(), said))
    return in_a_row(pieces)

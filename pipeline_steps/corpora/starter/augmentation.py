"""Other throats, rooms, microphones and noises for a clip, all made from random numbers."""

import numpy as np
from numpy.random import Generator
from scipy.signal import fftconvolve, resample_poly

from protocat.config import SAMPLE_RATE
from protocat.data.conditions import mixed

QUIET_EDGE = 3e-3  # of the peak power, below which a clip's ends are silence
MARGIN = SAMPLE_RATE // 10


def curve(rng: Generator, length: int, knots: int, deviation: float) -> np.ndarray:
    """Straight lines between random heights."""
    heights = rng.normal(0, deviation, knots)
    return np.interp(np.linspace(0, knots - 1, length), np.arange(knots), heights)


def coloured(sound: np.ndarray, rng: Generator, decibels: float) -> np.ndarray:
    """Through an equaliser with a random gain for each octave or so."""
    pitch = np.log(np.fft.rfftfreq(len(sound), 1 / SAMPLE_RATE) + 50)
    gains = np.interp(pitch, np.linspace(pitch[0], pitch[-1], 7), rng.normal(0, decibels, 7))
    return np.fft.irfft(np.fft.rfft(sound) * 10 ** (gains / 20), len(sound))


def reverberated(sound: np.ndarray, rng: Generator) -> np.ndarray:
    times = np.arange(SAMPLE_RATE // 2) / SAMPLE_RATE
    echoes = rng.standard_normal(len(times)) * 1000 ** (-times / rng.uniform(0.15, 0.7))
    echoes *= rng.uniform(0.2, 1) / np.linalg.norm(echoes)
    echoes[0] = 1
    return fftconvolve(sound, echoes)[: len(sound)]


def noise(length: int, rng: Generator) -> np.ndarray:
    """A hiss, a pitched sound such as an engine or a cry, or a run of knocks."""
    sound, kind = rng.standard_normal(length), rng.choice(["hiss", "pitched", "knocks"])
    if kind == "pitched":
        pitch = np.exp(rng.uniform(4.5, 6.8) + curve(rng, length, 4, 0.15))
        phase = 2 * np.pi * np.cumsum(pitch) / SAMPLE_RATE
        sound *= 0.3
        for harmonic in range(1, 12):
            sound += rng.random() * np.sin(harmonic * phase) * (harmonic * pitch < 7500)
    elif kind == "knocks":
        since_knock = (np.arange(length) / SAMPLE_RATE + rng.random()) % rng.uniform(0.1, 1)
        sound *= np.exp(-since_knock * rng.uniform(10, 100))
    return coloured(sound, rng, 12) * np.exp(curve(rng, length, 6, rng.uniform(0, 1.5)))


def trimmed(sound: np.ndarray) -> np.ndarray:
    power = np.convolve(sound**2, np.ones(SAMPLE_RATE // 50), "same")
    first, last = np.flatnonzero(power >= QUIET_EDGE * power.max())[[0, -1]]
    return sound[max(first - MARGIN, 0) : last + MARGIN]


def augmented(sound: np.ndarray, length: int, rng: Generator, stretch: float) -> np.ndarray:
    """int16 [length]. `stretch` is the most by which pitch and pace change together."""
    sound = resample_poly(sound, round(20 * rng.uniform(1 - stretch, 1 + stretch)), 20)
    sound = trimmed(sound)[:length]
    lead = rng.integers(min(length - len(sound), 2 * MARGIN) + 1)
    end = lead + len(sound) + rng.integers(3 * MARGIN)
    sound = np.pad(sound, (lead, length - len(sound) - lead))
    if rng.random() < 0.4:
        sound = reverberated(sound, rng)
    decibels = rng.uniform(3, 20) if rng.random() < 0.5 else rng.uniform(20, 45)
    sound = mixed(coloured(sound, rng, 5), noise(length, rng), decibels)
    sound[end:] = 0  # as a take is cut soon after its speech ends
    return sound.astype(np.int16)

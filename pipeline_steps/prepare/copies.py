"""Finding the takes that are one recording, though converted, trimmed or made louder since.

No two takes of a word have the same waveform. Comparing every pair of waveforms would be slow, so
the fine ripple of their spectra, which a shift in time leaves alone, picks the pairs to compare.
"""

from dataclasses import replace

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from pipeline_steps.store.shards import ShardSet, StoredClip
from protocat.config import SAMPLE_RATE
from protocat.media.clip import from_wav

BAND_HZ = (100, 2000)  # which every codec keeps
RIPPLE_HZ = 16  # anything broader is the voice and the word, which two takes do share
# Correlations. One person's takes reach 0.8, and a speech codec can bring a copy down to 0.7.
WORTH_COMPARING, PERHAPS_A_COPY, SURELY_A_COPY = 0.4, 0.65, 0.85
BLOCK = 1024  # clips whose ripples are compared with all others at once


def spectrum(sound: np.ndarray, length: int) -> np.ndarray:
    """Of the padded sound, in the band. It is flattened, so that no one harmonic decides."""
    hertz, values = np.fft.rfftfreq(length, 1 / SAMPLE_RATE), np.fft.rfft(sound, length)
    in_band = (BAND_HZ[0] <= hertz) & (hertz < BAND_HZ[1])
    return np.where(in_band, values / np.sqrt(np.abs(values) + 1e-6), 0)


def ripple(sound: np.ndarray) -> np.ndarray:
    """A unit vector, or zeros for silence."""
    bins_per_hz = len(sound) / SAMPLE_RATE
    low, high = (round(hertz * bins_per_hz) for hertz in BAND_HZ)
    level = np.sqrt(np.abs(np.fft.rfft(sound))[low:high])
    fine = level - uniform_filter1d(level, max(round(RIPPLE_HZ * bins_per_hz), 3))
    return (fine / max(float(np.linalg.norm(fine)), 1e-9)).astype(np.float32)


def likeness(first: np.ndarray, second: np.ndarray) -> float:
    """The correlation of two sounds, at the shift where it is greatest."""
    length = len(first) + len(second)
    a, b = spectrum(first, length), spectrum(second, length)
    shared, own_a, own_b = (
        np.abs(np.fft.irfft(x * y.conj())).max() for x, y in [(a, b), (a, a), (b, b)]
    )
    return float(shared / np.sqrt(own_a * own_b))


def with_copies_merged(shards: ShardSet, clips: dict[str, StoredClip]) -> dict[str, StoredClip]:
    """The same clips, in which all copies of a take have the `content` of the first."""

    def sound(number: int) -> np.ndarray:
        return from_wav(shards.read(stored[number].row, "audio"))

    stored = list(clips.values())
    # A doubtful pair costs a drawn split one clip, but would have a user's own parts refused.
    is_drawn = not shards.about.get("facts", {}).get("parts")
    ripples = np.stack([ripple(sound(number)) for number in range(len(stored))])
    firsts: dict[str, int] = {}
    pairs = [(firsts.setdefault(clip.content, n), n) for n, clip in enumerate(stored)]
    for start in range(0, len(stored), BLOCK):
        for first, second in np.argwhere(ripples[start:][:BLOCK] @ ripples.T > WORTH_COMPARING):
            first += start
            # Neighbours in one recording share sound without being copies.
            if first >= second or stored[first].recording == stored[second].recording:
                continue
            is_wary = is_drawn and stored[first].word == stored[second].word
            least = PERHAPS_A_COPY if is_wary else SURELY_A_COPY
            if likeness(sound(first), sound(second)) > least:
                pairs.append((first, second))
    links = coo_array(([1] * len(pairs), np.transpose(pairs)), shape=(len(stored), len(stored)))
    _, takes = connected_components(links, False)
    contents: dict[int, str] = {}
    return {
        clip.id: replace(clip, content=contents.setdefault(take, clip.content))
        for clip, take in zip(stored, takes, strict=True)
    }

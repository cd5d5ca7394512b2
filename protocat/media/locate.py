"""Finding the utterances in a recording, by voice activity or else by the lips' motion."""

from dataclasses import dataclass

import numpy as np

from protocat.config import FRAME_RATE, SAMPLE_RATE, SAMPLES_PER_FRAME
from protocat.media.clip import Clip
from protocat.media.voice import HOP, VoiceDetector

LONGEST_PAUSE = 0.5  # seconds, within one utterance
LONGEST_STILLNESS = 0.2  # seconds; lips also move between utterances, so less is bridged
QUIETEST_SPEECH = 3.0  # root mean square of 16-bit samples
DETECTOR_LEVEL = 0.03  # of full scale, to which the loud part of any take is brought
SURE, LIKELY, POSSIBLE = 0.5, 0.35, 0.2  # probabilities of speech
SYLLABLE = 4  # hops for which a level or a probability must last, as a click's does not
DETECTOR_LAG = 3  # hops by which it may notice a word late
LEAST_CONTRAST = 1.2  # of speech to the background's level; a hum has none
EDGE_SHARE = 0.05  # of an utterance's peak level, below which its ends are trimmed
HOP_SECONDS = HOP / SAMPLE_RATE


@dataclass(frozen=True)
class Utterance:
    start: float  # seconds
    end: float
    strength: float  # comparable within one recording

    @property
    def centre(self) -> float:
        return (self.start + self.end) / 2

    @property
    def seconds(self) -> float:
        return self.end - self.start


def loudness(audio: np.ndarray, hop: int = SAMPLES_PER_FRAME) -> np.ndarray:
    """For each whole `hop` of samples."""
    return audio[: len(audio) // hop * hop].reshape(-1, hop).std(axis=1, dtype=np.float32)


def audible(clip: Clip) -> bool:
    return clip.audio is not None and loudness(clip.audio).max(initial=0) >= QUIETEST_SPEECH


def runs(indices: np.ndarray, pause: float = 0) -> list[np.ndarray]:
    """Split rising `indices` wherever more than `pause` of them are missing."""
    if not len(indices):
        return []
    return np.split(indices, np.flatnonzero(np.diff(indices) > pause + 1) + 1)


def speech(audio: np.ndarray) -> list[Utterance]:
    """The stretches of speech in int16 `audio` at 16 kHz, in order, joined over short pauses."""
    level = without_clicks(loudness(audio, HOP))
    if level.max(initial=0) < QUIETEST_SPEECH:
        return []
    background = np.quantile(level, 0.1)
    voiced = voiced_hops(audio, level) & (level > LEAST_CONTRAST * background)
    found = []
    for hops in runs(np.flatnonzero(voiced), LONGEST_PAUSE / HOP_SECONDS):
        # The detector is late to start and to stop, so the level gives the edges.
        excess = level[hops] - background
        first, last = hops[excess >= EDGE_SHARE * excess.max()][[0, -1]].tolist()
        found.append(Utterance(first * HOP_SECONDS, (last + 1) * HOP_SECONDS, float(excess.sum())))
    return found


def without_clicks(level: np.ndarray) -> np.ndarray:
    """The median of each three neighbours."""
    padded = np.concatenate([level[:1], level, level[-1:]])
    return np.median([padded[:-2], level, padded[2:]], axis=0)


def voiced_hops(audio: np.ndarray, level: np.ndarray) -> np.ndarray:
    loud = max(np.sort(level)[-SYLLABLE:][0], level.max() / 10)
    scaled = (audio - audio.mean(dtype=np.float32)) * np.float32(DETECTOR_LEVEL / loud)
    # Silence follows, for the detector to make up its mind about a word at the very end.
    chance = VoiceDetector().probabilities(np.pad(scaled.clip(-1, 1), (0, DETECTOR_LAG * HOP)))
    lasting = np.convolve(chance, np.ones(SYLLABLE) / SYLLABLE, "same")
    needed = SURE if lasting.max() >= SURE else LIKELY
    voiced = np.zeros(len(level), bool)
    for hops in runs(np.flatnonzero(chance >= POSSIBLE)):
        if lasting[hops].max() >= needed:
            voiced[max(hops[0] - DETECTOR_LAG, 0) : hops[-1] + 1] = True
    return voiced


def motion(video: np.ndarray) -> np.ndarray:
    """For each frame, how much the lips changed."""
    lips = video[:, 28:72:2, 20:76:2].astype(np.float32)
    change = np.abs(np.diff(lips, axis=0, prepend=lips[:1])).mean(axis=(1, 2))
    blank = ~lips.any(axis=(1, 2))
    change[blank | np.roll(blank, 1)] = 0  # a face that comes or goes is not speaking
    # Frames that were repeated to fill a gap do not move, so smooth over them.
    return np.convolve(np.pad(change, 1, "edge"), np.ones(3) / 3, "valid")


def bursts(activity: np.ndarray, share: float) -> list[Utterance]:
    """Where `activity` [frames] rises from its floor by `share` of its greatest rise."""
    rise = activity - np.quantile(activity, 0.1)
    active = np.flatnonzero(rise > max(share * rise.max(), 0.1))
    return [
        Utterance(int(run[0]) / FRAME_RATE, int(run[-1] + 1) / FRAME_RATE, float(rise[run].sum()))
        for run in runs(active, LONGEST_STILLNESS * FRAME_RATE)
    ]


def utterances(clip: Clip) -> list[Utterance]:
    """By the voice, or failing that by the lips, where they move with no sound at all."""
    found = [] if clip.audio is None else speech(clip.audio)
    if found or clip.video is None:
        return found
    moving = bursts(motion(clip.video), 0.3)
    return [u for u in moving if not audible(clip.window(int(u.centre * FRAME_RATE) - 1, 3))]


def strongest(found: list[Utterance]) -> Utterance | None:
    return max(found, key=lambda utterance: utterance.strength, default=None)

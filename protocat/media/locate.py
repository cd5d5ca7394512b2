"""Finding the word in a recording, by its sound or else by the lips' motion."""

from dataclasses import dataclass

import numpy as np

from protocat.config import FRAME_RATE, SAMPLES_PER_FRAME
from protocat.media.clip import Clip

LONGEST_PAUSE = 5  # frames, within one word
QUIETEST_SPEECH = 10.0  # root mean square of 16-bit samples


@dataclass(frozen=True)
class Utterance:
    centre: float  # seconds
    seconds: float
    rivals: int  # other stretches that are nearly as strong


def loudness(audio: np.ndarray) -> np.ndarray:
    """For each video frame's worth of samples."""
    return audio.reshape(-1, SAMPLES_PER_FRAME).std(axis=1)


def motion(video: np.ndarray) -> np.ndarray:
    """For each frame, how much the lips changed."""
    lips = video[:, 28:72:2, 20:76:2].astype(np.float32)
    change = np.abs(np.diff(lips, axis=0, prepend=lips[:1])).mean(axis=(1, 2))
    # Frames that were repeated to fill a gap do not move, so smooth over them.
    return np.convolve(np.pad(change, 1, "edge"), np.ones(3) / 3, "valid")


def audible(clip: Clip) -> bool:
    return clip.audio is not None and loudness(clip.audio).max() >= QUIETEST_SPEECH


def locate(clip: Clip) -> Utterance | None:
    """The strongest stretch of activity, if there is any."""
    if clip.audio is not None and audible(clip):
        activity, share = loudness(clip.audio), 0.1
    elif clip.video is not None:
        activity, share = motion(clip.video), 0.3
    else:
        return None
    activity = activity - np.quantile(activity, 0.1)
    active = np.flatnonzero(activity > max(share * activity.max(), 0.1))
    if not len(active):
        return None
    stretches = np.split(active, np.flatnonzero(np.diff(active) > LONGEST_PAUSE + 1) + 1)
    strengths = np.array([activity[stretch].sum() for stretch in stretches])
    first, last = stretches[strengths.argmax()][[0, -1]]
    rivals = int((strengths > strengths.max() / 2).sum()) - 1
    return Utterance((first + last + 1) / 2 / FRAME_RATE, (last + 1 - first) / FRAME_RATE, rivals)

"""Bad conditions for queries: noise, late sound, a covered mouth, dim light and head motion."""

import numpy as np
import torch
from torch import Tensor

from protocat.config import CONDITIONS, FRAME_RATE, SAMPLE_RATE
from protocat.data.embedding import Rows
from protocat.data.pictures import reframed

TALKERS = 6
LATE_SAMPLES = round(0.12 * SAMPLE_RATE)
DIM_SHARE, SENSOR_NOISE = 0.25, 2.0  # of the brightness; in grey levels
SWAY_HERTZ = 1.0
SWAY = (0.04, np.radians(4), 0.03, 0.03)  # zoom, turn, and shifts as shares of the crop


class Corrupted:
    """Clips under a condition. Each row's noise is fixed by the row, whatever the batch.

    Babble is mixed from `talkers`. Where those are the clips themselves, `recordings` [clips]
    says which come from one recording, so that no clip is mixed with its own sound.
    """

    def __init__(
        self, clips: Rows, condition: str, talkers: Rows, recordings: np.ndarray | None = None
    ) -> None:
        self.clips, self.talkers, self.recordings = clips, talkers, recordings
        self.condition = CONDITIONS[condition]

    def __len__(self) -> int:
        return len(self.clips)

    def read(self, rows: np.ndarray, augment: np.ndarray | None = None) -> Tensor:
        values = self.clips.read(rows)
        for row, clip in zip(rows, values.numpy(), strict=True):
            rng = np.random.default_rng([row, 4])
            if self.condition.kind == "covered":
                clip[:, 16:-16, 8:-8] = rng.integers(64, 192)
            elif self.condition.kind == "dim":
                noise = rng.normal(0, SENSOR_NOISE, clip.shape)
                clip[:] = np.rint(DIM_SHARE * clip + noise).clip(0, 255)
            elif self.condition.kind == "motion":
                clip[:] = swaying(clip, rng)
            elif self.condition.kind == "late":
                clip[:] = np.pad(clip, (LATE_SAMPLES, 0))[: len(clip)]
            else:
                white = self.condition.kind == "white"
                noise = rng.standard_normal(len(clip)) if white else self.babble(row, rng)
                clip[:] = mixed(clip, noise, self.condition.decibels)
        return values

    def babble(self, row: int, rng: np.random.Generator) -> np.ndarray:
        others = np.arange(len(self.talkers))
        if self.recordings is not None:
            others = others[self.recordings != self.recordings[row]]
        voices = self.talkers.read(rng.choice(others, TALKERS, replace=len(others) < TALKERS))
        # Shifted, or every talker's word would fall exactly on the query's.
        return np.sum(
            [np.roll(standardised(v), rng.integers(len(v))) for v in voices.numpy()], axis=0
        )


def swaying(video: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """[frames, side, side], moving as in a crop that does not quite keep up with the head."""
    cycles = SWAY_HERTZ * np.arange(len(video))[:, None] / FRAME_RATE + rng.random(len(SWAY))
    moves = torch.from_numpy(SWAY * np.sin(2 * np.pi * cycles)).float()
    frames = torch.from_numpy(video).float()[:, None]
    return reframed(frames, 1 + moves[:, 0], moves[:, 1], moves[:, 2:])[:, 0].round().numpy()


def standardised(sound: np.ndarray) -> np.ndarray:
    return (sound - sound.mean()) / max(sound.std(), 1e-6)


def mixed(speech: np.ndarray, noise: np.ndarray, decibels: float) -> np.ndarray:
    """At this signal-to-noise ratio over the whole clip, scaled to fill 16 bits."""
    mixture = standardised(speech) + standardised(noise) * 10 ** (-decibels / 20)
    return np.rint(mixture * 32767 / max(np.abs(mixture).max(), 1e-6))

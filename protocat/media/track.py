"""One face over the last few seconds: its sightings, and its steady path through them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from protocat.media.geometry import Face
from protocat.media.visibility import MouthCheck


class Sighting(NamedTuple):
    face: Face  # in heights of the picture, whose size may change
    portrait: np.ndarray  # a small picture of it
    lip_motion: float  # since the sighting before


class Track:
    def __init__(self) -> None:
        self.sightings: dict[int, Sighting] = {}  # by frame, the oldest first
        self.mouth = MouthCheck()

    @property
    def last_seen(self) -> int:
        return next(reversed(self.sightings))

    @property
    def face(self) -> Face:
        return self.sightings[self.last_seen].face

    def forget(self, before: int) -> None:
        self.sightings = {at: seen for at, seen in self.sightings.items() if at >= before}

    def nearest(self, time: int) -> int:
        if time in self.sightings:
            return time
        return min(self.sightings, key=lambda at: abs(at - time))

    def was_seen_with(self, other: "Track") -> bool:
        return not self.sightings.keys().isdisjoint(other.sightings)

    def lip_motion(self) -> float:
        return sum(sighting.lip_motion for sighting in self.sightings.values())

    def steady(self, time: int, smoothing: Sequence[float]) -> Face:
        """The face at one time: a local line through the sightings, which does not lag."""
        values = np.array([sighting.face for sighting in self.sightings.values()]).T
        offsets = (np.array(list(self.sightings)) - time) / np.array(smoothing)[:, None]
        squares = offsets**2  # [values, sightings]
        weights = np.exp((squares.min(axis=1, keepdims=True) - squares) / 2)
        weights /= weights.sum(axis=1, keepdims=True)
        mean = (weights * offsets).sum(axis=1, keepdims=True)
        spread = (weights * squares).sum(axis=1, keepdims=True) - mean**2
        weights *= 1 - mean * (offsets - mean) / (spread + 0.1)  # damped, lest a gap be overshot
        return Face(*(weights * values).sum(axis=1).tolist())

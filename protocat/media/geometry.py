"""Where a face is, and square patches of a picture that are upright for it."""

import math
from typing import NamedTuple

import cv2
import numpy as np


class Square(NamedTuple):
    x: float  # of its centre, in pixels
    y: float
    side: float
    roll: float = 0.0  # radians, clockwise on the screen

    def patch(self, frame: np.ndarray, size: int, stride: float = 1) -> np.ndarray:
        """What it holds, upright, as [size, size]: the mean of samples `stride` pixels apart."""
        oversample = max(round(self.side / size / stride), 1)
        fine = size * oversample
        cos, sin = (part * self.side / fine for part in (math.cos(self.roll), math.sin(self.roll)))
        left = self.x - 0.5 - (cos - sin) * (fine - 1) / 2
        top = self.y - 0.5 - (sin + cos) * (fine - 1) / 2
        patch = cv2.warpAffine(
            frame,
            np.array([[cos, -sin, left], [sin, cos, top]]),
            (fine, fine),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        return cv2.resize(patch, (size, size), interpolation=cv2.INTER_AREA)

    def in_picture(self, points: np.ndarray) -> np.ndarray:
        """Pixels for [n, 2] points that are given in sides from the patch's centre."""
        cos, sin = math.cos(self.roll), math.sin(self.roll)
        return self.side * points @ np.array([[cos, sin], [-sin, cos]]) + (self.x, self.y)


class Face(NamedTuple):
    x: float  # of the mouth's centre, in pixels
    y: float
    span: float  # between the outer corners of the eyes
    roll: float = 0.0  # radians, clockwise on the screen
    opening: float = 0.0  # between the lips, in spans; only the mesh measures it

    def scaled(self, zoom: float) -> "Face":
        return self._replace(x=self.x * zoom, y=self.y * zoom, span=self.span * zoom)

    def square(self, width: float, above: float = 0.0) -> Square:
        """`width` spans wide, with its centre `above` spans from the mouth towards the eyes."""
        x = self.x + above * self.span * math.sin(self.roll)
        y = self.y - above * self.span * math.cos(self.roll)
        return Square(x, y, width * self.span, self.roll)

    def distance(self, other: "Face") -> float:
        """Between the mouths, in spans of the larger face."""
        return math.hypot(self.x - other.x, self.y - other.y) / max(self.span, other.span)

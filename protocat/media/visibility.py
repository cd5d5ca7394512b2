"""Whether a mouth can really be seen. Landmarks prove none: they are guessed behind a cover."""

import numpy as np

from protocat.config import FRAME_RATE
from protocat.media.geometry import Face

FAINTEST_LIPS = 0.15  # their contrast, as a share of the face's
# Correlations: with the mouth's recent look, and with its mirror image.
FAMILIAR, SYMMETRIC, NOT_LOPSIDED = 0.25, 0.5, 0.25
ADAPTATION = 0.2  # the weight of the latest frame in the recent look
MEMORY = 2 * FRAME_RATE  # frames for which that look is kept while no mouth is seen


class MouthCheck:
    """For one face, frame after frame. Lips have a dark line between them, and they look as they
    just did or else alike on both sides. Few hands, cups and masks do all that."""

    def __init__(self) -> None:
        self.edges: np.ndarray | None = None  # its recent look
        self.contrast, self.last_seen = 0.0, 0

    def passes(self, frame: np.ndarray, face: Face, whole: np.ndarray, time: int) -> bool:
        """`whole` is the face's portrait."""
        of_face = whole.std(axis=0).mean()  # downwards, as light may be sideways
        if (contrast := lip_contrast(frame, face) / max(of_face, 0.5)) < FAINTEST_LIPS:
            return False
        edges = np.diff(face.square(0.8).patch(frame, 16, stride=2).astype(np.float32), axis=0)
        if self.edges is None or time - self.last_seen > MEMORY:
            if symmetry(edges) < NOT_LOPSIDED:  # lenient, for a head that is turned
                return False
            self.edges, self.contrast = edges, contrast
        elif likeness(edges, self.edges) < FAMILIAR and (
            symmetry(edges) < SYMMETRIC or contrast < self.contrast / 2
        ):
            return False
        self.edges += ADAPTATION * (edges - self.edges)
        self.contrast += ADAPTATION * (contrast - self.contrast)
        self.last_seen = time
        return True


def symmetry(picture: np.ndarray) -> float:
    """Its likeness to its mirror image, about the middle or a pixel to either side."""
    parts = picture, picture[:, 2:], picture[:, :-2]
    return max(likeness(part, part[:, ::-1]) for part in parts)


def portrait(frame: np.ndarray, face: Face) -> np.ndarray:
    return face.square(1.3, above=0.35).patch(frame, 16, stride=2).astype(np.float32)


def likeness(one: np.ndarray, other: np.ndarray) -> float:
    """The correlation of two pictures, which is 0 if either is flat."""
    one, other = (one - one.mean()).ravel(), (other - other.mean()).ravel()
    return float(one @ other / (np.sqrt((one @ one) * (other @ other)) + 0.1))


def lip_contrast(frame: np.ndarray, face: Face) -> float:
    """How much darker the line between the lips is than what lies both above and below it."""
    square = face.square(0.7)
    corners = square.in_picture(np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]]) / 4)
    if (corners < 0).any() or (corners > frame.shape[::-1]).any():
        return 0.0  # past the picture's edge
    strips = square.patch(frame, 20).reshape(20, 5, 4).mean(axis=2)[:, 1:-1]  # [rows, 3]
    above, below = np.maximum.accumulate(strips), np.maximum.accumulate(strips[::-1])[::-1]
    return float((np.minimum(above, below) - strips)[7:-7].max(axis=0).min())

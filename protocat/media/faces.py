"""Landmark back ends. Each reports faces in the same terms, so any can crop for any model."""

import warnings
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np

from protocat.config import FRAME_RATE
from protocat.errors import InputError
from protocat.media.geometry import Face
from protocat.media.mesh import FaceMesh


class Landmarker(Protocol):
    look_every: int  # frames
    look_ahead: int  # frames that are awaited before one is cropped
    longest_gap: int  # frames from a sighting within which the face's place is trusted
    smoothing: tuple[float, ...]  # frames over which each of a face's values is averaged

    def find(self, frame: np.ndarray, known: Sequence[Face], look: int) -> list[Face]:
        """The faces in a grey frame, given the latest ones and the number of looks before it."""

    def lip_motion(self, frames: Sequence[np.ndarray], before: Face, face: Face) -> float:
        """How much a face's lips have moved between the frames of two looks."""


class SlowLandmarker:
    """What back ends share that are too slow for every frame, and too rough to measure lips."""

    look_every, look_ahead, longest_gap = 6, FRAME_RATE, FRAME_RATE
    smoothing: tuple[float, ...] = (10.0,) * len(Face._fields)

    def lip_motion(self, frames: Sequence[np.ndarray], before: Face, face: Face) -> float:
        """The change of the pixels around the lips, beyond that around the nose."""
        change = cv2.absdiff(*(face.square(2.0).patch(frame, 96) for frame in frames))
        return max(change[34:62, 24:72].mean() - change[:24, 24:72].mean(), 0) / 255


class OpenCV(SlowLandmarker):
    """A Haar cascade's face box, with the mouth at its usual place. It measures no roll."""

    MOUTH = (0.50, 0.775)  # shares of the box, which as a mean of hits is a large one
    EYE_SPAN = 0.43
    SEARCH_SIDE = 180  # a face must fill a ninth of the picture's shorter side
    CLOSE_UP_BOX = 36  # pixels; the same for every resolution, so that all give one answer
    SEARCH_EVERY = 8

    def __init__(self) -> None:
        model = Path(cv2.__file__).with_name("data") / "haarcascade_frontalface_alt2.xml"
        self.cascade = cv2.CascadeClassifier(str(model))

    def find(self, frame: np.ndarray, known: Sequence[Face], look: int) -> list[Face]:
        boxes = self.refine(frame, [self.box(face) for face in known if look % self.SEARCH_EVERY])
        return [self.face(*box) for box in boxes or self.refine(frame, self.search(frame))]

    def face(self, left: float, top: float, side: float) -> Face:
        return Face(left + self.MOUTH[0] * side, top + self.MOUTH[1] * side, self.EYE_SPAN * side)

    def box(self, face: Face) -> np.ndarray:
        side = face.span / self.EYE_SPAN
        return np.array([face.x - self.MOUTH[0] * side, face.y - self.MOUTH[1] * side, side])

    def search(self, frame: np.ndarray) -> list[np.ndarray]:
        zoom = min(1, self.SEARCH_SIDE / min(frame.shape))
        small = cv2.resize(frame, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        return [np.array(box[:3]) / zoom for box in self.cascade.detectMultiScale(small, 1.25, 2)]

    def refine(self, frame: np.ndarray, boxes: list[np.ndarray]) -> list[np.ndarray]:
        """Measure each box (left, top, side) again in a close-up, as the mean of many hits."""
        refined = []
        for left, top, side in boxes:
            x, y = max(int(left - side / 4), 0), max(int(top - side / 4), 0)
            region = frame[y : int(top + 1.25 * side), x : int(left + 1.25 * side)]
            zoom = self.CLOSE_UP_BOX / side
            if min(region.shape) * zoom < 1:  # the picture has become narrower
                continue
            close_up = cv2.resize(region, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
            smallest = int(0.75 * self.CLOSE_UP_BOX)
            hits = self.cascade.detectMultiScale(close_up, 1.06, 0, minSize=(smallest, smallest))
            if len(hits) >= 3:
                refined.append(np.mean(hits, axis=0)[:3] / zoom + (x, y, 0))
        return refined


class FaceAlignment(SlowLandmarker):
    """68 landmarks from the face-alignment package, which downloads its weights at first use."""

    def __init__(self) -> None:
        if not find_spec("face_alignment"):
            raise InputError(
                "face-alignment is not installed: install the `landmarks` extra, "
                "or choose the `mesh` landmarks"
            )
        import face_alignment
        import torch

        warnings.filterwarnings("ignore", "No faces were detected")  # the tracker decides that
        device = "cuda" if torch.cuda.is_available() else "cpu"
        try:
            self.model = face_alignment.FaceAlignment(
                face_alignment.LandmarksType.TWO_D, device=device, flip_input=False, compile=False
            )
        except OSError as error:
            raise InputError(
                f"face-alignment could not fetch its weights ({error}): "
                "connect once, or choose the `mesh` landmarks"
            ) from None

    def find(self, frame: np.ndarray, known: Sequence[Face], look: int) -> list[Face]:
        found = self.model.get_landmarks_from_image(np.dstack([frame] * 3))
        return [face_from_points(points) for points in found or []]


def face_from_points(points: np.ndarray) -> Face:
    """Read [68, 2] landmarks: 36 and 45 are the outer eye corners, and 48-67 the lips."""
    across, down = points[45] - points[36]
    x, y = points[48:68].mean(axis=0)
    return Face(x, y, np.hypot(across, down), np.arctan2(down, across))


LANDMARKERS: dict[str, type[Landmarker]] = {
    "mesh": FaceMesh,
    "opencv": OpenCV,
    "face-alignment": FaceAlignment,
}


@cache
def landmarker(name: str | None) -> Landmarker:
    """The named back end. A model that names none is older than the mesh, and keeps its choice."""
    name = name or ("face-alignment" if find_spec("face_alignment") else "opencv")
    if name not in LANDMARKERS:
        raise InputError(f"unknown landmarks {name!r}: choose from {', '.join(LANDMARKERS)}")
    return LANDMARKERS[name]()

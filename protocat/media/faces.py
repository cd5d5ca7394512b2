"""Landmark back ends. Each reports faces in the same terms, so any can crop for any model."""

import warnings
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple, Protocol

import cv2
import numpy as np

from protocat.errors import InputError


class Face(NamedTuple):
    x: float  # of the mouth's centre, in pixels
    y: float
    span: float  # between the outer corners of the eyes
    roll: float = 0.0  # radians, clockwise on the screen


class Landmarker(Protocol):
    def find(self, frames: Sequence[np.ndarray]) -> list[list[Face]]:
        """The faces in each of some grey frames, which follow each other closely."""


class OpenCV:
    """A Haar cascade's face box, with the mouth at its usual place. It measures no roll."""

    MOUTH = (0.50, 0.775)  # shares of the box, which as a mean of hits is a large one
    EYE_SPAN = 0.43
    SEARCH_SIDE = 180  # a face must fill a ninth of the picture's shorter side
    CLOSE_UP_BOX = 36  # pixels; the same for every resolution, so that all give one answer
    SEARCH_EVERY = 8

    def __init__(self) -> None:
        model = Path(cv2.__file__).with_name("data") / "haarcascade_frontalface_alt2.xml"
        self.cascade = cv2.CascadeClassifier(str(model))

    def find(self, frames: Sequence[np.ndarray]) -> list[list[Face]]:
        found = []
        boxes: list[np.ndarray] = []
        for index, frame in enumerate(frames):
            boxes = self.refine(frame, boxes if index % self.SEARCH_EVERY else [])
            boxes = boxes or self.refine(frame, self.search(frame))
            found.append([self.face(*box) for box in boxes])
        return found

    def face(self, left: float, top: float, side: float) -> Face:
        return Face(left + self.MOUTH[0] * side, top + self.MOUTH[1] * side, self.EYE_SPAN * side)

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
            close_up = cv2.resize(region, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
            smallest = int(0.75 * self.CLOSE_UP_BOX)
            hits = self.cascade.detectMultiScale(close_up, 1.06, 0, minSize=(smallest, smallest))
            if len(hits) >= 3:
                refined.append(np.mean(hits, axis=0)[:3] / zoom + (x, y, 0))
        return refined


class FaceAlignment:
    """68 landmarks from the face-alignment package, which downloads its weights at first use."""

    BATCH = 8

    def __init__(self) -> None:
        if not find_spec("face_alignment"):
            raise InputError(
                "face-alignment is not installed: install the `landmarks` extra, "
                "or choose the `opencv` landmarks"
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
                "connect once, or choose the `opencv` landmarks"
            ) from None

    def find(self, frames: Sequence[np.ndarray]) -> list[list[Face]]:
        import torch

        found = []
        for batch in torch.from_numpy(np.stack(frames)).split(self.BATCH):
            colour = batch[:, None].expand(-1, 3, -1, -1).float()
            for points in self.model.get_landmarks_from_batch(colour) or [[]] * len(batch):
                found.append([face_from_points(face) for face in np.reshape(points, (-1, 68, 2))])
        return found


def face_from_points(points: np.ndarray) -> Face:
    """Read [68, 2] landmarks: 36 and 45 are the outer eye corners, and 48-67 the lips."""
    across, down = points[45] - points[36]
    x, y = points[48:68].mean(axis=0)
    return Face(x, y, np.hypot(across, down), np.arctan2(down, across))


LANDMARKERS: dict[str, type[Landmarker]] = {"opencv": OpenCV, "face-alignment": FaceAlignment}


@cache
def landmarker(name: str | None = None) -> Landmarker:
    """The named back end, or else the most accurate one that is installed."""
    name = name or ("face-alignment" if find_spec("face_alignment") else "opencv")
    if name not in LANDMARKERS:
        raise InputError(f"unknown landmarks {name!r}: choose from {', '.join(LANDMARKERS)}")
    return LANDMARKERS[name]()

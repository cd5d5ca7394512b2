"""MediaPipe's face detector and face mesh (Kartynnik and others, 2019), run by LiteRT.

The mesh measures a face whose place is roughly known, so it follows one from frame to frame. The
detector finds new faces, but only large and roughly upright ones: it is shown the picture in
several views, which take turns so that no frame is slow.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from threading import Lock

import cv2
import numpy as np
from ai_edge_litert.interpreter import Interpreter

from protocat.media.geometry import Face, Square
from protocat.media.mesh_weights import DETECTOR, MESH, weights_folder

DETECTOR_SIZE, MESH_SIZE = 128, 192
FACE_WIDTH, FACE_ABOVE = 2.7, 0.4  # spans: the mesh's patch, and its centre over the mouth
EYE_CORNERS, OUTER_LIPS, INNER_LIPS = [33, 263], [61, 291, 0, 17], [13, 14]
SETTLED = 0.12  # spans by which a face may differ from its guess without being measured again
SEARCH_EVERY = 12  # frames, while a face is in sight
# Logits of the mesh's presence. It can cling to hair or an ear, so a second face has to be clear.
PRESENT, CLEARLY_PRESENT = 3.0, 9.0
SMALLEST_SPAN = 12  # pixels


def anchors(cells: int, each: int) -> np.ndarray:
    """The centres of the detector's boxes on one of its grids, in sides from the patch's centre."""
    steps = (np.arange(cells) + 0.5) / cells - 0.5
    return np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2).repeat(each, axis=0)


ANCHORS = np.concatenate([anchors(16, 2), anchors(8, 6)])


@contextmanager
def without_stderr() -> Iterator[None]:
    with open(os.dup(2), "wb") as stderr, open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(stderr.fileno(), 2)


class Network:
    def __init__(self, path: Path, size: int, black: float) -> None:
        self.size, self.black = size, black
        with without_stderr():  # on which it announces its kernels
            self.net = Interpreter(model_content=path.read_bytes(), num_threads=1)
            self.net.allocate_tensors()
        self.input = self.net.get_input_details()[0]["index"]
        self.outputs = [output["index"] for output in self.net.get_output_details()]
        self.lock = Lock()  # a server's threads share it

    def __call__(self, frame: np.ndarray, square: Square) -> list[np.ndarray]:
        """The outputs, flat and smallest first, for a patch that is stretched to full contrast."""
        patch = square.patch(frame, self.size, stride=2)
        middle = patch[self.size // 8 : -self.size // 8 : 4, self.size // 8 : -self.size // 8 : 4]
        ranked = np.sort(middle, axis=None, kind="stable")
        low, high = int(ranked[len(ranked) // 100]), int(ranked[-len(ranked) // 100])
        shades = np.interp(range(256), [low, max(high, low + 1)], [self.black, 1])
        colours = cv2.cvtColor(cv2.LUT(patch, shades.astype(np.float32)), cv2.COLOR_GRAY2RGB)
        with self.lock:
            self.net.set_tensor(self.input, colours[None])
            self.net.invoke()
            return sorted((self.net.get_tensor(n).ravel() for n in self.outputs), key=len)


@lru_cache(4)
def views(height: int, width: int) -> list[Square]:
    """The whole picture first; then tiles for smaller faces; then the whole on either side."""

    def tiles(side: float) -> list[Square]:
        def centres(length: int) -> np.ndarray:
            count = 1 + int(np.ceil((length - side) / (0.7 * side)))
            return np.linspace(side / 2, length - side / 2, count)

        return [Square(x, y, side) for y in centres(height) for x in centres(width)]

    whole, shorter = Square(width / 2, height / 2, max(height, width)), min(height, width)
    if whole.side > 8 * shorter:  # a strip, which would take any number of tiles
        return [whole]
    turned = [whole._replace(side=shorter, roll=roll) for roll in (-1.2, 1.2)]
    return [whole, *tiles(shorter), *tiles(0.5 * shorter), *turned]


class FaceMesh:
    look_every, look_ahead, longest_gap = 1, 3, 3
    # A head shifts faster than it leans, and leans faster than it nears the camera.
    smoothing: tuple[float, ...] = Face(x=0.5, y=0.5, span=6.0, roll=2.0, opening=1.0)

    def __init__(self) -> None:
        folder = weights_folder()
        self.detector = Network(folder / DETECTOR, DETECTOR_SIZE, black=-1)
        self.mesh = Network(folder / MESH, MESH_SIZE, black=0)

    def find(self, frame: np.ndarray, known: Sequence[Face], look: int) -> list[Face]:
        found: list[Face] = []

        def is_new(face: Face) -> bool:
            return all(face.distance(other) > 1 for other in found)

        def follow(guess: Face, least: float) -> None:
            if is_new(guess) and (face := self.settle(frame, guess, least)) and is_new(face):
                found.append(face)

        for guess in known:
            follow(guess, PRESENT)
        every = views(*frame.shape)
        if look == 0:
            due = every
        elif not found:
            due = [every[0], every[look % len(every)]]
        elif look % SEARCH_EVERY:
            due = []
        else:
            turn, is_whole = divmod(look // SEARCH_EVERY, 2)
            due = [every[0 if is_whole else turn % len(every)]]
        for view in due:
            for guess in self.detect(frame, view):
                follow(guess, CLEARLY_PRESENT if found else PRESENT)
        return found

    def detect(self, frame: np.ndarray, view: Square) -> Iterator[Face]:
        """Rough faces, the surest first."""
        logits, boxes = self.detector(frame, view)
        boxes = boxes.reshape(len(ANCHORS), 8, 2) / DETECTOR_SIZE
        faces: list[Face] = []
        for hit in sorted(np.flatnonzero(logits > 0), key=lambda hit: -logits[hit]):
            _, size, *points = boxes[hit]
            left_eye, right_eye, _, mouth, *_ = view.in_picture(ANCHORS[hit] + points)
            across, down = right_eye - left_eye
            face = Face(mouth[0], mouth[1], 0.55 * size[0] * view.side, np.arctan2(down, across))
            if all(face.distance(other) > 0.5 for other in faces):
                faces.append(face)
                yield face

    def settle(self, frame: np.ndarray, guess: Face, least: float) -> Face | None:
        """Measure until the face is where it was expected, as only there is the mesh exact."""
        for _ in range(4):
            if not (face := self.measure(frame, guess, least)):
                return None
            changes = face.distance(guess), np.log(face.span / guess.span), face.roll - guess.roll
            if np.abs(changes).max() < SETTLED:
                return face
            guess = face
        return None

    def measure(self, frame: np.ndarray, guess: Face, least: float) -> Face | None:
        if not SMALLEST_SPAN <= guess.span <= max(frame.shape):
            return None
        square = guess.square(FACE_WIDTH, FACE_ABOVE)
        presence, points = self.mesh(frame, square)
        if not presence[0] > least:
            return None
        points = points.reshape(-1, 3) / MESH_SIZE - 0.5
        x, y = square.in_picture(points[OUTER_LIPS, :2]).mean(axis=0)
        eyes, lips = np.diff(points[[EYE_CORNERS, INNER_LIPS]], axis=1)[:, 0]
        span = float(np.linalg.norm(eyes))  # with depth, so that a turned head keeps its size
        roll = square.roll + np.arctan2(eyes[1], eyes[0])
        return Face(x, y, span * square.side, roll, float(np.linalg.norm(lips)) / span)

    def lip_motion(self, frames: Sequence[np.ndarray], before: Face, face: Face) -> float:
        return abs(face.opening - before.opening)

"""From decoded video of any rate, size and orientation to upright grey frames at 25 a second."""

import math
from collections.abc import Iterable, Iterator

import av
import cv2
import numpy as np
from av.sidedata.sidedata import SideDataContainer
from av.video.reformatter import ColorRange

from protocat.config import FRAME_RATE

ENOUGH_SIDE = 540  # of the shorter side; more adds nothing to a mouth of 96 pixels
LONGEST_HOLD = 6  # frames for which a picture stands in for missing neighbours
FULL_RANGE = np.clip(np.rint((np.arange(256) - 16) * 255 / 219), 0, 255).astype(np.uint8)
Box = tuple[slice, slice]


def steady_rate(
    timed: Iterable[tuple[float | None, av.VideoFrame | None]], period: float
) -> Iterator[av.VideoFrame | None]:
    """The frame on show at each 25th of a second from time 0, or None where there is none.

    `timed` is as for sound. A frame with no time comes `period` seconds after the one before.
    """
    held, held_time, count = None, -period, 0
    for time, frame in timed:
        time = held_time + period if time is None else time
        while count < slot(time):
            if held is not None and count - slot(held_time) <= LONGEST_HOLD:
                yield held
            else:
                yield frame if slot(time) - count <= LONGEST_HOLD else None
            count += 1
        if frame is not None:
            held, held_time = frame, time
    if held is not None:
        last = max(slot(held_time + period), slot(held_time) + (period >= 1 / FRAME_RATE), 1)
        yield from [held] * min(last - count, LONGEST_HOLD)


def slot(time: float) -> int:
    return math.floor(time * FRAME_RATE + 0.5)


def as_shown(
    frames: Iterable[av.VideoFrame | None], pixel_aspect: float
) -> Iterator[np.ndarray | None]:
    """uint8 [height, width], with square pixels. The size may change, as it does in a call."""
    stretch = 1 if abs(pixel_aspect - 1) < 0.1 else min(max(pixel_aspect, 1 / 3), 3)
    matrix = None
    for frame in frames:
        if frame is None:
            yield None
            continue
        width, height = frame.width * stretch, frame.height
        shrink = max(min(width, height) // ENOUGH_SIDE, 1)  # whole factors are the fastest
        size = max(round(width / shrink), 1), round(height / shrink)
        picture = grey(frame)
        if size != (frame.width, frame.height):
            picture = cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
        # `frame.side_data` would tie the frame in a cycle, and keep it until the next collection.
        side_data = SideDataContainer(frame).get("DISPLAYMATRIX")  # type: ignore[call-arg]
        if side_data is not None:
            matrix = np.frombuffer(bytes(side_data), np.int32).reshape(3, 3)
        yield picture if matrix is None else turned(picture, matrix)


def turned(picture: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Apply the quarter turns and flips of a display matrix [3, 3]."""
    (across, x_to_y), (y_to_x, down) = matrix[:2, :2].tolist()
    if abs(x_to_y) > abs(across):
        picture, across, down = picture.T, y_to_x, x_to_y
    return np.ascontiguousarray(picture[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1])


def grey(frame: av.VideoFrame, box: Box = np.s_[:, :]) -> np.ndarray:
    """Full-range luma. Most video holds it already, squeezed into 16..235."""
    if frame.format.name != "yuv420p" or frame.color_range == ColorRange.JPEG:
        return frame.to_ndarray(format="gray")[box]
    luma = np.asarray(frame.planes[0], np.uint8).reshape(frame.height, -1)[:, : frame.width]
    return cv2.LUT(luma[box], FULL_RANGE)

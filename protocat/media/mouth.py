"""Following the speaker's face, and cropping the mouth steadily."""

from collections.abc import Iterator, Sequence
from itertools import islice

import cv2
import numpy as np

from protocat.config import CROP_SIZE, FRAME_RATE
from protocat.media.faces import Face, Landmarker

BLOCK = 4 * FRAME_RATE  # frames held at once
LOOK_EVERY = 6  # frames
SMOOTHING = 10.0  # frames over which sightings are averaged
LONGEST_GAP = FRAME_RATE  # frames without a face that are bridged
SWITCH_RATIO = 2.0  # how much more another mouth must move to take over

Track = dict[int, Face]  # sightings of one face, by frame


class MouthTracker:
    """Crops one recording. `width` is the crop's side in eye spans."""

    def __init__(self, landmarker: Landmarker, width: float) -> None:
        self.landmarker, self.width = landmarker, width
        self.speaker: Track = {}
        self.most_faces = 0

    def crops(self, frames: Iterator[np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Blocks of crops [frames, 96, 96], each with whether the face was seen [frames]."""
        start = 0
        while block := list(islice(frames, BLOCK)):
            self.follow(block, start)
            times = np.arange(start, start + len(block))
            video = np.zeros((len(block), CROP_SIZE, CROP_SIZE), np.uint8)
            seen = np.zeros(len(block), bool)
            if self.speaker:
                seen = np.abs(times[:, None] - list(self.speaker)).min(axis=1) <= LONGEST_GAP
                for index, face in zip(
                    np.flatnonzero(seen), steady(self.speaker, times[seen]), strict=True
                ):
                    video[index] = crop(block[index], face, self.width)
            yield video, seen
            start += len(block)

    def follow(self, block: Sequence[np.ndarray], start: int) -> None:
        earlier = {at: face for at, face in self.speaker.items() if at >= start - LONGEST_GAP}
        tracks = [earlier] if earlier else []
        for look, faces in enumerate(self.landmarker.find(block[::LOOK_EVERY])):
            for face in faces:
                track = next((track for track in tracks if continues(track, face)), {})
                if not track:
                    tracks.append(track)
                track[start + look * LOOK_EVERY] = face
        # A stray hit on a wall is not a face.
        longest = max(map(len, tracks), default=0)
        tracks = [track for track in tracks if len(track) >= min(longest, 3)]
        self.most_faces = max(self.most_faces, len(tracks))

        def score(track: Track) -> float:
            return lip_motion(track, block, start) * (SWITCH_RATIO if track is earlier else 1)

        self.speaker = max(tracks, key=score) if len(tracks) > 1 else next(iter(tracks), {})


def continues(track: Track, face: Face) -> bool:
    last = track[max(track)]
    return bool(np.hypot(face.x - last.x, face.y - last.y) < last.span)


def steady(track: Track, times: np.ndarray) -> list[Face]:
    """The face at each time: a local line through the sightings, which does not lag."""
    offsets = (np.array(list(track)) - times[:, None]) / SMOOTHING  # [times, sightings]
    squares = offsets**2
    weights = np.exp((squares.min(axis=1, keepdims=True) - squares) / 2)
    weights /= weights.sum(axis=1, keepdims=True)
    mean = (weights * offsets).sum(axis=1, keepdims=True)
    spread = (weights * squares).sum(axis=1, keepdims=True) - mean**2
    weights *= 1 - mean * (offsets - mean) / (spread + 0.5)  # damped, lest a gap be overshot
    return [Face(*values) for values in weights @ np.array(list(track.values()))]


def lip_motion(track: Track, block: Sequence[np.ndarray], start: int) -> float:
    """How much the lips move, beyond what the whole face does, over the sightings."""
    total = 0.0
    for at, face in track.items():
        if start <= at < start + len(block) - 2:
            before, after = (crop(block[at - start + step], face, 2.0) for step in (0, 2))
            change = cv2.absdiff(before, after)
            total += max(change[34:62, 24:72].mean() - change[:24, 24:72].mean(), 0) + 0.01
    return total * track[max(track)].span


def crop(frame: np.ndarray, face: Face, width: float) -> np.ndarray:
    """The mouth, level and centred, as [96, 96]."""
    step = width * face.span / CROP_SIZE
    oversample = max(round(step), 1)  # averaging, where plain sampling would alias
    side = CROP_SIZE * oversample
    cos, sin = np.array([np.cos(face.roll), np.sin(face.roll)]) * step / oversample
    turn = np.array([[cos, -sin], [sin, cos]])
    corner = np.array([face.x, face.y]) - 0.5 - turn @ np.full(2, (side - 1) / 2)
    patch = cv2.warpAffine(
        frame,
        np.column_stack([turn, corner]),
        (side, side),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return cv2.resize(patch, (CROP_SIZE, CROP_SIZE), interpolation=cv2.INTER_AREA)

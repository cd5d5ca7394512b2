"""Following the speaker's face through a stream of frames, and cropping the mouth steadily."""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from protocat.config import CROP_SIZE, FRAME_RATE
from protocat.media.faces import Landmarker
from protocat.media.geometry import Face
from protocat.media.track import Sighting, Track
from protocat.media.visibility import likeness, portrait

MEMORY = FRAME_RATE  # frames for which a sighting counts after its own frame is cropped
SPEAKER_LOOK_AHEAD = FRAME_RATE  # frames, while it is unclear which of several faces speaks
SWITCH_RATIO = 1.5  # how much more other lips must move to take over
CLEAR_RATIO = 4.0  # how much more the speaker's must move to leave no doubt
STILL_LIPS = 0.02  # the motion that any lips are granted, so that jitter decides nothing
FEWEST_SIGHTINGS = 3  # of a face that counts beside another: a stray hit on a wall is none
LEAST_LIKENESS = 0.5  # the correlation of a face's portraits, between sightings


class MouthTracker:
    """Crops one recording. `width` is the crop's side in eye spans."""

    def __init__(self, landmarker: Landmarker, width: float) -> None:
        self.landmarker, self.width = landmarker, width
        self.tracks: list[Track] = []
        self.speaker: Track | None = None
        self.face: Face | None = None  # of the latest crop, in pixels; None if it had no mouth
        self.most_faces = 0  # in sight together
        self.looks, self.last_look = 0, np.zeros((0, 0), np.uint8)

    def crops(self, frames: Iterable[np.ndarray | None]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each grey frame, a crop [1, 96, 96] and whether it shows a mouth [1].

        One that does not is black. A frame is None while there is no picture.
        """
        waiting: deque[tuple[int, np.ndarray | None]] = deque()
        for now, frame in enumerate(frames):
            if frame is not None and now % self.landmarker.look_every == 0:
                self.look(frame, now)
            waiting.append((now, frame))
            while len(waiting) > self.look_ahead():
                yield self.crop(*waiting.popleft())
        while waiting:
            yield self.crop(*waiting.popleft())

    def look(self, frame: np.ndarray, now: int) -> None:
        """Add the frame's faces to the tracks that they continue, or to new ones."""
        if frame.shape != self.last_look.shape:
            self.looks, self.last_look = 0, frame
        known = {track: track.face.scaled(len(frame)) for track in self.tracks}
        for face in self.landmarker.find(frame, list(known.values()), self.looks):
            track = min(known, key=lambda track: face.distance(known[track]), default=None)
            if track and face.distance(before := known[track]) < 1:
                motion = self.landmarker.lip_motion([self.last_look, frame], before, face)
                del known[track]
            else:
                track, motion = Track(), 0.0
                self.tracks.append(track)
            seen = Sighting(face.scaled(1 / len(frame)), portrait(frame, face), motion)
            track.sightings[now] = seen
        self.looks, self.last_look = self.looks + 1, frame
        in_sight = [
            track
            for track in self.tracks
            if track.last_seen == now and len(track.sightings) >= FEWEST_SIGHTINGS
        ]
        self.most_faces = max(self.most_faces, len(in_sight))

    def look_ahead(self) -> int:
        """Longer among several faces, so that a word's first frames are its speaker's too."""
        lately = max((t.last_seen for t in self.tracks), default=0) - self.landmarker.longest_gap
        levels = sorted(activity(track) for track in self.tracks if track.last_seen >= lately)
        if len(levels) > 1 and levels[-1] < CLEAR_RATIO * levels[-2]:
            return SPEAKER_LOOK_AHEAD
        return self.landmarker.look_ahead

    def crop(self, time: int, frame: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        for track in self.tracks:
            track.forget(before=time - MEMORY)
        self.tracks = [track for track in self.tracks if track.sightings]
        self.speaker = self.speaker_at(time)
        self.face = None if frame is None else self.mouth_in(frame, time)
        if frame is None or self.face is None:
            return np.zeros((1, CROP_SIZE, CROP_SIZE), np.uint8), np.zeros(1, bool)
        return crop(frame, self.face, self.width)[None], np.ones(1, bool)

    def speaker_at(self, time: int) -> Track | None:
        """The face whose lips move most. One that is lost for a moment keeps its turn against
        those that it was seen with. Any other may be the same face, after a cut or a jump."""
        speaker, near = self.speaker, self.landmarker.look_every
        candidates = [track for track in self.tracks if abs(track.nearest(time) - time) < near]
        if speaker and speaker.sightings and all(map(speaker.was_seen_with, candidates)):
            candidates.append(speaker)
        return max(
            candidates or self.tracks,
            key=lambda track: activity(track) * (SWITCH_RATIO if track is speaker else 1),
            default=None,
        )

    def mouth_in(self, frame: np.ndarray, time: int) -> Face | None:
        """The speaker's, if the frame really shows it."""
        if self.speaker is None:
            return None
        nearest = self.speaker.nearest(time)
        if abs(nearest - time) > self.landmarker.longest_gap:
            return None
        face = self.speaker.steady(time, self.landmarker.smoothing).scaled(len(frame))
        whole = sighted = self.speaker.sightings[nearest].portrait
        if nearest != time:
            whole = portrait(frame, face)
            if likeness(whole, sighted) < LEAST_LIKENESS:
                return None
        return face if self.speaker.mouth.passes(frame, face, whole, time) else None


def activity(track: Track) -> float:
    """How likely it is to be the speaker. Of two that move alike, the nearer is."""
    return (track.lip_motion() + STILL_LIPS) * track.face.span


def crop(frame: np.ndarray, face: Face, width: float) -> np.ndarray:
    """The mouth, level and centred, as [96, 96]."""
    return face.square(width).patch(frame, CROP_SIZE)

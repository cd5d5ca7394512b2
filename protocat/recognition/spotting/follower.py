"""Where the takes of one stream, sound or lips, may fit that stream."""

from collections import deque
from typing import NamedTuple

import numpy as np

from protocat.media.recording import Block
from protocat.recognition.classifier import Scorer
from protocat.recognition.spotting.alignment import Alignment, parts
from protocat.recognition.spotting.candidates import LONGER, Candidate
from protocat.recognition.spotting.tape import KEPT

# In frames.
LOOK_AHEAD = 1  # at a window's end, whose steps wait for the next window
SETTLING = 2  # for which a take must fit no better, before its phrase counts as over
PAUSE = 6  # between two utterances
LEAD_IN = 2  # between a pause and the start of a match, which may hold its first faint sound
ONSET = 8  # that a match may leave out at the start of its utterance
SLACK = 3  # in where a path begins
RECENT = 25  # for which a match is remembered

SPOKEN = 0.3  # the weight of a step, from which it is speech
WORTH_JUDGING = {"audio": 0.48, "video": 0.4}  # likeness
WORTH_AWAITING = 0.07  # more than that, for the first part of a longer take


class Match(NamedTuple):
    likeness: float
    start: int  # frames
    end: int
    length: int  # of the take

    def outdoes(self, other: "Match") -> bool:
        """A far longer take is worth judging even if a part of it fits better."""
        overlap = min(self.end, other.end) - max(self.start, other.start)
        is_rival = overlap > (other.end - other.start) / 2 or self.start == other.start
        return is_rival and self > other and other.length < LONGER * self.length


class Follower:
    def __init__(self, scorer: Scorer) -> None:
        self.scorer, self.stream = scorer, scorer.modality
        self.alignment = Alignment(scorer.support[self.stream])
        self.frame = self.settled_until = 0  # the first is the next to be aligned
        self.weights: deque[float] = deque(maxlen=KEPT)  # of the frames before it
        self.matches: list[Match] = []

    def follow(self, window: Block, now: int) -> None:
        """Align what is new in the `window` that ends `now`."""
        first = now - window.frames
        if self.frame < first:
            self.alignment.restart()
            self.weights.clear()
            self.frame = first
        steps = self.scorer.model.embed([window])[self.stream][0, self.frame - first : -LOOK_AHEAD]
        for direction, weight in zip(*parts(steps), strict=True):
            self.alignment.advance(direction, weight, self.frame)
            self.weights.append(weight)
            self.frame += 1
            self.note_matches()

    def note_matches(self) -> None:
        """The take that fits best, then the best of those that are far longer, and so on."""
        alignment = self.alignment
        likeness = alignment.likeness(alignment.lasts)
        while likeness[best := likeness.argmax()] >= WORTH_JUDGING[self.stream]:
            start, length = int(alignment.starts[alignment.lasts[best]]), alignment.lengths[best]
            self.matches.append(Match(float(likeness[best]), start, self.frame, int(length)))
            likeness[alignment.lengths < LONGER * length] = -np.inf

    def settled(self, now: int) -> list[Match]:
        """The best matches that have ended since the last call."""
        since, self.settled_until = self.settled_until, now - LOOK_AHEAD - SETTLING
        self.matches = [match for match in self.matches if match.end > since - RECENT]
        ended = [match for match in self.matches if since < match.end <= self.settled_until]
        return [match for match in ended if not any(m.outdoes(match) for m in self.matches)]

    def speech(self, first: int, stop: int) -> np.ndarray:
        """Whether each of these frames is speech, as far as they have been aligned."""
        frames = np.arange(self.frame - len(self.weights), self.frame)
        return np.array(self.weights)[(first <= frames) & (frames < stop)] >= SPOKEN

    def is_alone(self, match: Match) -> bool:
        """Whether there is a pause on each side of it, but for a stray frame."""
        before = self.speech(match.start - PAUSE - LEAD_IN, match.start - LEAD_IN)
        return bool(before.sum() + self.speech(match.end + 1, self.frame).sum() <= 1)

    def from_onset(self, match: Match) -> Match | None:
        """The match from where its utterance began, if it leaves out only a little of that.

        A path may begin anywhere, and so passes over a first syllable that was drawn out.
        """
        if not self.is_alone(match):
            for start in range(match.start - 1, match.start - ONSET - 1, -1):
                if self.is_alone(whole := match._replace(start=start)):
                    return whole._replace(start=start - 2)
        return None

    def awaits_longer(self, found: Candidate, now: int) -> bool:
        """Whether the speech goes on as a longer phrase does, of which `found` would be a part."""
        if not self.speech(now - LOOK_AHEAD - PAUSE, now).any():
            return False
        alignment = self.alignment
        is_other = np.array([example.word != found.word for example in self.scorer.examples])
        is_longer = is_other & (alignment.lengths >= LONGER * found.frames)
        began_with_it = alignment.starts[:-1] <= found.start + SLACK
        likeness = alignment.likeness(alignment.rows[is_longer[alignment.owners] & began_with_it])
        return bool((likeness >= WORTH_JUDGING[self.stream] + WORTH_AWAITING).any())

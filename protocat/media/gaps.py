"""When a stream was missing, in words for the user, and in constant memory."""

import numpy as np

from protocat.config import FRAME_RATE
from protocat.media.locate import runs

SHORTEST_GAP = FRAME_RATE // 2  # frames; a shorter one is not worth a note
MOST_LISTED = 4


class Gaps:
    """True once there has been a gap. It reads as "from 1.00 to 2.00 s"."""

    def __init__(self) -> None:
        self.frames = 0  # all that were missing
        self.count = 0
        self.listed: list[range] = []  # the latest gaps
        self.current = range(0)

    def add(self, missing: np.ndarray, first: int) -> None:
        """`missing` [frames] begins at frame `first`."""
        for run in runs(first + np.flatnonzero(missing)):
            self.frames += len(run)
            start = self.current.start if run[0] == self.current.stop else int(run[0])
            self.current = range(start, run[-1] + 1)
            if self.listed and self.listed[-1].start == start:
                self.listed[-1] = self.current
            elif len(self.current) >= SHORTEST_GAP:
                self.count += 1
                self.listed = [*self.listed, self.current][-MOST_LISTED:]

    def __bool__(self) -> bool:
        return self.count > 0

    def __str__(self) -> str:
        spans = [
            f"from {gap.start / FRAME_RATE:.2f} to {gap.stop / FRAME_RATE:.2f} s"
            for gap in self.listed
        ]
        if self.count > len(self.listed):
            spans.append(f"and before that ({self.count} gaps in all)")
        return ", ".join(spans)

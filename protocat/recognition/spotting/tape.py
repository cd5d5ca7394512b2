"""The last few seconds of a recording of any length."""

from collections.abc import Iterable, Iterator

from protocat.config import FRAME_RATE
from protocat.media.recording import FILE_BLOCK, Block, joined

KEPT = 15 * FRAME_RATE  # frames, which is more than the longest take
SMALLEST_BATCH = 4  # frames; a model is far slower on one window at a time


class Tape:
    """Frames are counted from the start of the recording."""

    def __init__(self, blocks: Iterable[Block]) -> None:
        self.blocks, self.first, self.stop = blocks, 0, 0
        self.is_urgent = False  # a hit is about to be settled, which no batch should hold up

    def strides(self, stride: int, tail: int) -> Iterator[range]:
        """Read on, and give the multiples of `stride` that have been reached, a few at a time.

        They go on for `tail` frames after the end, where there is silence.
        """
        waiting: list[Block] = []
        for block in self.blocks:
            for first in range(0, block.frames, FILE_BLOCK):
                waiting.append(block.part(first, min(FILE_BLOCK, block.frames - first)))
                batch = stride if self.is_urgent else max(stride, SMALLEST_BATCH)
                if self.stop % batch + sum(piece.frames for piece in waiting) >= batch:
                    yield self.extend(waiting, stride)
                    waiting = []
        if waiting:
            yield self.extend(waiting, stride)
        if self.stop:
            yield multiples(stride, self.stop, self.stop + tail)

    def extend(self, blocks: list[Block], stride: int) -> range:
        before, first = self.stop, max(self.stop - KEPT, 0)
        self.held: Block = joined([self.part(first, before), *blocks] if before else blocks)
        self.first, self.stop = first, first + self.held.frames
        return multiples(stride, before, self.stop)

    def is_blank(self) -> bool:
        """As in a long gap, which is not worth searching."""
        return not (self.held.seen.any() or self.held.heard.any())

    def part(self, first: int, stop: int) -> Block:
        return self.held.part(first - self.first, stop - first)


def multiples(stride: int, after: int, last: int) -> range:
    return range(after - after % stride + stride, last + 1, stride)

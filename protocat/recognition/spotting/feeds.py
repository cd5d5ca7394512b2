"""What can be spotted in: any recording, or blocks that the caller makes."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from protocat.errors import InputError
from protocat.media.recording import Block, Crop, Feed, Recording
from protocat.media.source import Source
from protocat.recognition.excerpts import checked

NAME = "<blocks>"


def feed_of(source: Source | Iterable[Block], crop: Crop, only: str | None) -> Feed:
    """This waits for the first block, which says what streams there are."""
    if isinstance(source, Block):
        source = [source]
    if not holds_blocks(source):
        return Recording(source, crop, only)  # type: ignore[arg-type]
    blocks = uniform(source, only)  # type: ignore[arg-type]
    if (first := next(blocks, None)) is None:
        raise InputError(f"{NAME}: is empty")
    return Feed(NAME, list(first.streams), chain([first], blocks))


def holds_blocks(source: Any) -> bool:
    if isinstance(source, Sequence):
        return len(source) > 0 and isinstance(source[0], Block)
    return isinstance(source, Iterable) and not (hasattr(source, "read") or hasattr(source, "ndim"))


def uniform(blocks: Iterable[Block], only: str | None) -> Iterator[Block]:
    streams = None
    for block in blocks:
        if not isinstance(block, Block):
            raise InputError(f"{NAME}: expected a Block, not {type(block).__name__}")
        clip = checked(block, only, NAME)
        streams = streams or list(clip.streams)
        if list(clip.streams) != streams:
            raise InputError(f"{NAME}: every block must have {' and '.join(streams)}, as the first")
        is_in_step = clip.audio is None or len(clip.audio) == len(block.streams["audio"])
        if len(block.seen) != clip.frames or not is_in_step:
            raise InputError(f"{NAME}: each frame needs 640 samples, and a value of `seen`")
        yield Block(clip.video, clip.audio, clip.seen & block.seen)

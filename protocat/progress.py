"""Progress as an occasional log line, which reads well when jobs share a terminal."""

import logging
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TypeVar

Item = TypeVar("Item")
EVERY_SECONDS = 15

log = logging.getLogger("protocat")


def tracked(items: Iterable[Item], total: int, what: str) -> Iterator[Item]:
    started = reported = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if (now := time.monotonic()) - reported > EVERY_SECONDS:
            left = timedelta(seconds=round((now - started) / done * (total - done)))
            log.info("%s: %d%%, %s left", what, 100 * done / total, left)
            reported = now


@contextmanager
def stages() -> Iterator[Callable[[str, float], None]]:
    """For a command: shows a stage and its share in one line of a terminal, or else by tenths."""
    is_terminal, shown = sys.stderr.isatty(), ""

    def show(stage: str, share: float) -> None:
        nonlocal shown
        line = f"{stage}: {int(100 * share) if is_terminal else 10 * int(10 * share)}%"
        if line != shown:
            shown = line
            print(
                f"{line:20}" if is_terminal else line,
                end="\r" if is_terminal else "\n",
                file=sys.stderr,
            )

    try:
        yield show
    finally:
        if is_terminal:
            print(" " * 20, end="\r", file=sys.stderr)

"""Progress as an occasional log line, which reads well when jobs share a terminal."""

import logging
import time
from collections.abc import Iterable, Iterator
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

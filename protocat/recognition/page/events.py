"""Passing events from the threads that work to a connection that may be slow to take them."""

import asyncio
import logging
import re
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Any

from protocat.errors import InputError

Event = dict[str, Any]
Emit = Callable[[Event], None]

MOST_WAITING = 1000
FAULT = "something went wrong; the terminal in which `protocat serve` runs has the details"


class Outbox:
    """Made in the event loop, and filled from any thread. When full, it loses the oldest."""

    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self.queue: asyncio.Queue[Event | None] = asyncio.Queue()

    def put(self, event: Event | None) -> None:
        """None ends it."""
        with suppress(RuntimeError):  # the server has stopped
            self.loop.call_soon_threadsafe(self.append, event)

    def append(self, event: Event | None) -> None:
        if self.queue.qsize() >= MOST_WAITING:
            self.queue.get_nowait()
        self.queue.put_nowait(event)

    async def __aiter__(self) -> AsyncIterator[Event]:
        while (event := await self.queue.get()) is not None:
            yield event


def explained(error: Exception) -> str:
    """For the user, whom nothing else would tell that a thread has failed."""
    if isinstance(error, InputError | OSError):
        return plain(str(error))
    logging.getLogger(__name__).error("unexpected error", exc_info=error)
    return FAULT


def plain(message: str) -> str:
    """What is said of a recording that has no file, less its name and the command line's advice."""
    name, _, rest = message.partition(": ")
    if not re.fullmatch(r"<\w+>", name):
        return message
    cause = re.sub(r"; [^;]*(--|`protocat).*", "", rest)
    return re.sub(r"^(has|is|lasts|shows) ", r"the recording \1 ", cause)

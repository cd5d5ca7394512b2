"""Learning lips in the background, so that it outlasts the request and a reload of the page."""

from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import asdict
from threading import Lock, Thread
from typing import Any

from protocat.errors import InputError
from protocat.recognition import Recogniser
from protocat.recognition.page.events import explained, plain
from protocat.recognition.recogniser import Recorded


class Learning:
    """It learns with a recogniser of its own, as the shared one may be listening meanwhile."""

    def __init__(self, opened: Callable[[], Recogniser]) -> None:
        self.opened, self.running, self.cancelled = opened, Lock(), False
        self.state: dict[str, Any] | None = None

    def start(self, talk: list[Recorded]) -> None:
        if not self.running.acquire(blocking=False):
            raise InputError("lips are being learnt already; wait for that, or cancel it")
        self.cancelled = False
        self.progress("reading", 0)
        Thread(target=self.run, args=[talk], daemon=False).start()

    def cancel(self) -> None:
        self.cancelled = True

    def progress(self, stage: str, share: float) -> None:
        if self.cancelled:
            raise CancelledError
        self.state = {"status": "running", "stage": stage, "share": share}

    def run(self, talk: list[Recorded]) -> None:
        try:
            report = self.opened().learn_lips(talk, self.progress)
            told = asdict(report) | {"notes": list(map(plain, report.notes)), "text": str(report)}
            self.state = {"status": "done"} | told
        except CancelledError:
            self.state = {"status": "cancelled"}
        except Exception as error:
            self.state = {"status": "failed", "error": explained(error)}
        finally:
            self.running.release()

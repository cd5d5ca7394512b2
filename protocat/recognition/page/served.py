"""The model that a server's connections share, and that other processes may change."""

from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any

from protocat.recognition import Recogniser, lips, vocabulary
from protocat.recognition.bundle import CARD
from protocat.recognition.page.events import Event, Outbox
from protocat.recognition.page.learning import Learning


class ServedModel:
    def __init__(self, folder: Path, landmarks: str | None = None) -> None:
        self.folder, self.landmarks = folder, landmarks
        self.opened_at = lru_cache(maxsize=1)(self.open)
        self.words_at = lru_cache(maxsize=1)(self.list_words)
        self.opening = Lock()
        self.learning = Learning(lambda: Recogniser(folder, landmarks))
        self.followers: set[Outbox] = set()
        self.recogniser()

    def recogniser(self) -> Recogniser:
        """With the weights that the folder holds now."""
        with self.opening:
            return self.opened_at(weights_version(self.folder))

    def open(self, version: object) -> Recogniser:
        recogniser = Recogniser(self.folder, self.landmarks)
        for modality in recogniser.bundle.card["heads"]:  # now, and not while someone is speaking
            recogniser.bundle.model(modality)
        return recogniser

    def summary(self) -> dict[str, Any]:
        recogniser = self.recogniser()
        card = recogniser.bundle.card
        return {
            "name": self.folder.resolve().name,
            "modalities": list(card["heads"]),
            "base": card["words"],
            "words": self.words_at(recogniser, vocabulary.file_version(self.folder)),
            "learns_lips": recogniser.bundle.learns_lips,
            "least_speech": lips.LEAST_SPEECH_SECONDS,
            "keeps_talk": (self.folder / lips.TALK).exists(),
            "learning": self.learning.state,
        }

    def list_words(self, recogniser: Recogniser, version: object) -> list[dict[str, Any]]:
        findings = {
            (finding.word, finding.take): {
                "sounds_like": finding.sounds_like,
                "probability": finding.probability,
            }
            for finding in recogniser.check()
        }
        takes: dict[str, list[dict[str, Any]]] = {}
        for take in recogniser.takes():
            finding = findings.get((take.word, take.number))
            takes.setdefault(take.word, []).append(asdict(take) | {"finding": finding})
        return [{"word": word, "takes": own} for word, own in takes.items()]

    def announce(self, hit: Event) -> None:
        for follower in list(self.followers):
            follower.put(hit)

    def close(self) -> None:
        self.learning.cancel()
        for follower in list(self.followers):
            follower.put(None)


def weights_version(folder: Path) -> tuple[int, ...]:
    paths = folder / CARD, folder / lips.READER
    return tuple(path.stat().st_ctime_ns for path in paths if path.exists())

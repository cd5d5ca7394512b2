"""Scoring clips against the base words and the enrolled ones."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from protocat.config import STREAMS
from protocat.errors import InputError
from protocat.media.clip import Clip
from protocat.recognition.bundle import Bundle
from protocat.recognition.vocabulary import Example


class Classifier:
    """Uses the best modality that the streams of the recording at `path` allow."""

    def __init__(
        self, bundle: Bundle, examples: list[Example], streams: Sequence[str], path: Path
    ) -> None:
        usable = [name for name in bundle.card["heads"] if set(STREAMS[name]) <= set(streams)]
        if not usable:
            raise InputError(f"{path}: has only {streams[0]}, which this model has no head for")

        def examples_in(modality: str) -> list[Example]:
            return [e for e in examples if f"{modality}/{STREAMS[modality][0]}" in e.arrays]

        # Knowing every word matters more than using every stream.
        self.modality = max(
            usable,
            key=lambda m: (len({e.word for e in examples_in(m)}), len(STREAMS[m]), m == "audio"),
        )
        self.model, supports = bundle.model(self.modality), examples_in(self.modality)
        self.enrolled = list(dict.fromkeys(example.word for example in supports))
        self.words: list[str] = bundle.card["words"] + self.enrolled
        self.labels = [self.enrolled.index(example.word) for example in supports]
        self.support = [
            {s: torch.from_numpy(e.arrays[f"{self.modality}/{s}"]) for s in self.model.streams}
            for e in supports
        ]
        self.notes: list[str] = []
        if bundle.card["synthetic"]:
            self.notes.append("this model was trained on synthetic data")
        if len(self.model.streams) < len(streams):
            self.notes.append(
                f"used {self.modality} alone, as an enrolled word or the model lacks the rest"
            )
        if left_out := sorted({example.word for example in examples} - set(self.enrolled)):
            self.notes.append(f"left out {', '.join(left_out)}: enrolled with no {self.modality}")

    def probabilities(self, clips: list[Clip]) -> np.ndarray:
        """[clips, words], in the order of `self.words`."""
        return self.model.probabilities(self.model.embed(clips), self.support, self.labels)

"""A model that learns a word from one clip, with no training."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from os import PathLike
from pathlib import Path

import numpy as np

from protocat.config import STREAMS
from protocat.errors import InputError
from protocat.media.clip import Clip
from protocat.media.recording import Crop, Recording
from protocat.recognition import spelling, spotting, vocabulary
from protocat.recognition.bundle import Bundle
from protocat.recognition.classifier import Classifier
from protocat.recognition.excerpts import read_word, time_for_each
from protocat.recognition.vocabulary import UNKNOWN, Example

File = str | PathLike[str]


@dataclass(frozen=True)
class Prediction:
    word: str  # "unknown" if the best word's probability is below the threshold
    probability: float  # of the best word
    top: list[tuple[str, float]]
    at: float  # seconds
    modality: str
    notes: list[str]


class Recogniser:
    """`folder` is your copy of a model that the pipeline exported. Enrolled words are kept in it.

    In the methods, `only` is "audio" or "video" to ignore the other stream.
    """

    def __init__(self, folder: File, landmarks: str | None = None) -> None:
        self.bundle = Bundle(Path(folder))
        crop = Crop(**self.bundle.card["crop"])
        self.crop = replace(crop, landmarks=landmarks or crop.landmarks)
        self.weights_id = "".join(head["sha256"][:8] for head in self.bundle.card["heads"].values())
        # A model of sound alone has no use for a face, and must not fail for want of one.
        self.only = "audio" if list(self.bundle.card["heads"]) == ["audio"] else None
        self.examples = lru_cache(maxsize=1)(self.read_examples)

    def words(self) -> dict[str, int]:
        """The enrolled words, with their numbers of clips."""
        return dict(Counter(example.word for example in vocabulary.read(self.bundle.folder)))

    def enroll(
        self,
        word: str,
        files: File | Sequence[File],
        at: float | Sequence[float] | None = None,
        only: str | None = None,
    ) -> list[str]:
        """Add a clip from each file, or none if any fails. Returns notes on the files."""
        word = spelling.normalise(word)
        if self.is_reserved(word):
            raise InputError(
                f"{self.bundle.folder}: {word!r} is already one of this model's answers"
            )
        paths = list(map(Path, [files] if isinstance(files, str | PathLike) else files))
        if not paths:
            raise InputError(f"no recording of {word!r} was given")
        examples, notes = [], []
        for path, time in zip(paths, time_for_each(at, paths), strict=True):
            excerpt = read_word(path, self.crop, self.bundle.frames, time, only or self.only)
            example = Example(word, excerpt.centre, self.crop.width, "", excerpt.clip.streams)
            examples.append(self.embedded(example))
            notes += [f"{path}: {note}" for note in excerpt.notes]
        self.store(examples)
        return notes

    def forget(self, word: str) -> list[str]:
        """Remove a word and its clips. Returns the spellings under which it was enrolled."""
        with vocabulary.editing(self.bundle.folder) as stored:
            forgotten = spelling.matches(word, (example.word for example in stored))
            if not forgotten:
                raise InputError(f"{self.bundle.folder}: {word!r} is not an enrolled word")
            stored[:] = [example for example in stored if example.word not in forgotten]
        return forgotten

    def adopt(self, other: File) -> list[str]:
        """Enrol another model's words, from the clips that it kept. Returns notes."""
        adopted, notes = [], set()
        for example in vocabulary.read(Bundle(Path(other)).folder):
            if not spelling.key(example.word):
                notes.add(f"left out {example.word!r}, which has no visible character")
            elif self.is_reserved(example.word):
                notes.add(f"{example.word!r} is a base word of this model already")
            else:
                adopted.append(self.embedded(example))
        self.store(adopted)
        return sorted(notes)

    def predict(
        self,
        file: File,
        at: float | None = None,
        threshold: float | None = None,
        top: int = 3,
        only: str | None = None,
    ) -> Prediction:
        """`threshold` replaces the fitted one, and 0 turns "unknown" off."""
        excerpt = read_word(Path(file), self.crop, self.bundle.frames, at, only or self.only)
        classifier = self.classifier(list(excerpt.clip.streams), Path(file))
        clip = self.bundle.window(excerpt.clip, excerpt.centre)
        (probabilities,) = classifier.probabilities([clip])
        best = np.argsort(-probabilities)[: max(top, 1)]
        ranked = [(classifier.words[column], float(probabilities[column])) for column in best]
        word, probability = ranked[0]
        limit = classifier.model.calibration.threshold if threshold is None else threshold
        word = word if probability >= limit else UNKNOWN
        return Prediction(
            word,
            probability,
            ranked,
            excerpt.at,
            classifier.modality,
            excerpt.notes + classifier.notes,
        )

    def spot(
        self, file: File, threshold: float | None = None, only: str | None = None
    ) -> Iterator[Prediction]:
        """Each occurrence of an enrolled word, as it is found."""
        recording = Recording(Path(file), self.crop, only or self.only)
        preferred = self.classifier(recording.streams, Path(file))
        if not preferred.enrolled:
            raise InputError(
                f"{self.bundle.folder}: has no enrolled word to spot in {preferred.modality}"
            )

        @cache
        def classifiers(streams: spotting.Streams) -> Classifier | None:
            if not any(set(STREAMS[head]) <= set(streams) for head in self.bundle.card["heads"]):
                return None
            classifier = self.classifier(streams, Path(file))
            return classifier if classifier.enrolled else None

        reported: list[str] = []
        for hit in spotting.hits(recording, self.bundle, classifiers, threshold):
            at, word, probability, classifier = hit
            top, reported = [(word, probability)], recording.notes + classifier.notes
            yield Prediction(word, probability, top, at, classifier.modality, reported)
        # Notes travel with the hits, but may be the very reason why there was none.
        for note in recording.notes + preferred.notes:
            if note not in reported:
                logging.getLogger(__name__).warning("%s: %s", file, note)

    def is_reserved(self, word: str) -> bool:
        return bool(spelling.matches(word, [UNKNOWN, *self.bundle.card["words"]]))

    def store(self, examples: list[Example]) -> None:
        with vocabulary.editing(self.bundle.folder) as stored:
            for example in examples:
                word = spelling.first_typed(example.word, (other.word for other in stored))
                stored.append(replace(example, word=word))

    def embedded(self, example: Example) -> Example:
        if not np.isclose(example.crop_width, self.crop.width, rtol=0.1):
            raise InputError(
                f"{example.word!r} was cropped {example.crop_width:g} eye spans wide, but this "
                f"model takes {self.crop.width:g}: enrol it again from its recordings"
            )
        stretch = Clip(example.arrays.get("video"), example.arrays.get("audio"))
        arrays, clip = stretch.streams, self.bundle.window(stretch, example.centre)
        for modality in self.bundle.card["heads"]:
            if set(STREAMS[modality]) <= stretch.streams.keys():
                for stream, values in self.bundle.model(modality).embed([clip]).items():
                    arrays[f"{modality}/{stream}"] = values.half().cpu().numpy()
        if arrays.keys() == stretch.streams.keys():
            raise InputError(
                f"{example.word!r} has only {next(iter(arrays))}, which this model has no head for"
            )
        return replace(example, model=self.weights_id, arrays=arrays)

    def classifier(self, streams: Sequence[str], path: Path) -> Classifier:
        return Classifier(
            self.bundle, self.examples(vocabulary.file_version(self.bundle.folder)), streams, path
        )

    def read_examples(self, file_version: object) -> list[Example]:
        stored = vocabulary.read(self.bundle.folder)
        # New weights may have been copied over the old ones.
        return [e if e.model == self.weights_id else self.embedded(e) for e in stored]

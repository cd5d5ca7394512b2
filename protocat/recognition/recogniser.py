"""A model that learns a word from one clip, with no training."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from os import PathLike
from pathlib import Path

import numpy as np

from protocat.config import STREAMS
from protocat.errors import InputError
from protocat.media.listing import files_under, is_take
from protocat.media.recording import Block, Crop
from protocat.media.source import Source, name_of
from protocat.recognition import review, spelling, spotting, starter, vocabulary
from protocat.recognition.bundle import Bundle
from protocat.recognition.classifier import Classifier, by_preference
from protocat.recognition.excerpts import time_for_each
from protocat.recognition.lips import LipsReport, Progress
from protocat.recognition.phrases import lone_word
from protocat.recognition.prediction import Hit, Prediction
from protocat.recognition.reading import Reader, Recorded, one_or_several
from protocat.recognition.vocabulary import UNKNOWN, Example

Folder = str | PathLike[str]


@dataclass(frozen=True)
class Take:
    word: str
    number: int  # among the takes of its word, from 1
    file: str | None  # that it was read from, if that is known
    streams: list[str]
    id: str  # from its content, so it stays while the numbers shift


class Recogniser:
    """`folder` is a starter model, or your copy of one that the pipeline exported.

    Enrolled words are kept in it. A recording is a path, a binary file, an array of samples at
    16 kHz, or a pair of samples and their rate. In the methods, `at` is the time of one word in a
    recording, or with `phrase` of a whole utterance, and `only` is "audio" or "video" to ignore
    the other stream.
    """

    def __init__(self, folder: Folder, landmarks: str | None = None) -> None:
        self.open(Path(folder), landmarks)

    def open(self, folder: Path, landmarks: str | None) -> None:
        self.bundle = Bundle(folder)
        crop = Crop(**self.bundle.card["crop"])
        self.crop = replace(crop, landmarks=landmarks or crop.landmarks)
        self.reader = Reader(self.bundle, self.crop)
        self.reads_lips = "video" in self.bundle.card["heads"]
        self.known: list[Example] = []  # as last read or written, with what they have loaded
        self.comparisons: review.Comparisons = {}
        self.examples_at = lru_cache(maxsize=1)(self.read_examples)
        self.classifier_at = lru_cache(maxsize=len(STREAMS))(self.build_classifier)

    @classmethod
    def new(cls, folder: Folder, whisper: Folder | None = None) -> "Recogniser":
        """A model for anyone's voice, with no words yet. `whisper` replaces the download."""
        starter.create(Path(folder), None if whisper is None else Path(whisper))
        return cls(folder)

    def words(self) -> dict[str, int]:
        """The enrolled words, with their numbers of clips."""
        return dict(Counter(example.word for example in self.stored()))

    def takes(self) -> list[Take]:
        """Word by word, in the order of their enrolment."""
        stored = self.stored()
        numbers, words = vocabulary.numbered(stored), list(dict.fromkeys(e.word for e in stored))
        takes = [Take(e.word, numbers[e.id], e.file, e.recording.names, e.id) for e in stored]
        return sorted(takes, key=lambda take: words.index(take.word))

    def enroll(
        self,
        word: str,
        files: Recorded | Sequence[Recorded],
        at: float | Sequence[float] | None = None,
        only: str | None = None,
        phrase: bool = False,
    ) -> list[str]:
        """Add a take from each recording, or none if any fails. Returns notes on them."""
        word, sources = self.checked_name(word), one_or_several(files)
        if not sources:
            raise InputError(f"no recording of {word!r} was given")
        times = time_for_each(at, sources)
        read = [
            self.reader.read_take(word, *s, only, phrase) for s in zip(sources, times, strict=True)
        ]
        return self.add(read)

    def enroll_folder(self, folder: Folder, only: str | None = None) -> tuple[list[str], list[str]]:
        """Enrol each `folder`/WORD/FILE that can be used. Returns notes, and the errors."""
        root, read, notes, errors = Path(folder), [], [], []
        if not root.is_dir():
            raise InputError(f"{root}: is not a folder")
        for path in files_under(root):
            if not is_take(path, root):
                notes.append(f"{path}: passed over, as it is not a recording in a word's folder")
                continue
            try:
                word = self.checked_name(path.relative_to(root).parts[0], path)
                read.append(self.reader.read_take(word, path, None, only, phrase=False))
            except InputError as error:
                errors.append(str(error))
        if not read and not errors:
            raise InputError(f"{root}: holds no recording of a word; expected WORD/FILE.wav")
        return notes + self.add(read), errors

    def forget(self, word: str, take: int | None = None) -> list[str]:
        """Remove a word, or one take of it. Returns the spellings under which it was enrolled."""
        with vocabulary.editing(self.bundle.folder, self.known) as stored:
            forgotten = spelling.matches(word, (example.word for example in stored))
            if not forgotten:
                raise InputError(f"{self.bundle.folder}: {word!r} is not an enrolled word")
            ids = [example.id for example in stored if example.word in forgotten]
            if take is not None:
                if not 1 <= take <= len(ids):
                    raise InputError(
                        f"{self.bundle.folder}: {word!r} has takes 1 to {len(ids)}, and no {take}"
                    )
                ids = [ids[take - 1]]
            stored[:] = [example for example in stored if example.id not in ids]
        return forgotten

    def forget_take(self, id: str) -> bool:
        """Returns whether it was there."""
        with vocabulary.editing(self.bundle.folder, self.known) as stored:
            before = len(stored)
            stored[:] = [example for example in stored if example.id != id]
        return len(stored) < before

    def check(self) -> list[review.Finding]:
        """The takes that sound like another word, or are unlike the others of their own."""
        examples = self.examples()
        ids = [example.id for example in examples]
        return review.findings(self.bundle, examples, ids, self.comparisons)

    def learn_lips(
        self, files: Recorded | Sequence[Recorded] = (), progress: Progress | None = None
    ) -> LipsReport:
        """Learn one person's lips from video of them talking, and from any talk given before.

        `progress` is told the stage and the share of it that is done, and may raise to stop. The
        model is then as it was, and a call with no files resumes once they have been read.
        """
        from protocat.recognition.lips.learning import learn

        report = learn(self.bundle, self.crop, one_or_several(files), progress or (lambda *_: None))
        self.open(self.bundle.folder, self.crop.landmarks)
        with vocabulary.editing(self.bundle.folder, self.known) as stored:
            stored[:] = map(self.reader.embedded, stored)
        return report

    def adopt(self, other: Folder) -> list[str]:
        """Enrol another model's words, from the clips that it kept. Returns notes."""
        adopted, notes = [], set()
        for example in vocabulary.read(Bundle(Path(other)).folder):
            streams = example.recording.names
            if not spelling.key(example.word):
                notes.add(f"left out {example.word!r}, which has no visible character")
            elif not by_preference(self.bundle, streams):
                notes.add(f"left out the takes of {example.word!r} that have only {streams[0]}")
            else:
                speech = example.speech or lone_word(example.clip, example.centre)
                adopted.append(self.reader.embedded(replace(example, speech=speech)))
        self.store(adopted)
        return sorted(notes)

    def predict(
        self,
        file: Recorded,
        at: float | None = None,
        threshold: float | None = None,
        top: int = 3,
        only: str | None = None,
        own: bool = False,
        phrase: bool = False,
    ) -> Prediction:
        """`threshold` replaces the fitted one, and 0 turns "unknown" off.

        With `own`, the answer is an enrolled word or "unknown", and never a base word.
        """
        excerpt = self.reader.excerpt(file, at, only, phrase)
        classifier = self.classifier(list(excerpt.clip.streams), name_of(file))
        words = classifier.enrolled if own else classifier.words
        if not words:
            raise InputError(
                f"{self.bundle.folder}: has no enrolled word in {classifier.modality}; "
                "teach it one with `protocat enroll`"
            )
        heard = self.bundle.heard(excerpt.clip, excerpt.centre, excerpt.speech)
        probabilities = classifier.probabilities([heard], own)[0, -len(words) :]
        best = np.argsort(-probabilities, kind="stable")[: max(top, 1)]
        ranked = [(words[column], float(probabilities[column])) for column in best]
        word, probability = ranked[0]
        if probability < (classifier.threshold if threshold is None else threshold):
            word = UNKNOWN
        notes = excerpt.notes + classifier.notes
        return Prediction(word, probability, ranked, excerpt.at, classifier.modality, notes)

    def spot(
        self,
        file: Source | Iterable[Block],
        threshold: float | None = None,
        only: str | None = None,
        sensitivity: float = 0.5,
    ) -> Iterator[Hit]:
        """Each occurrence of an enrolled word, as soon as it is found. `file` may be live.

        `sensitivity`, from 0 to 1, sets the lowest probability to accept, unless `threshold` does.
        """
        threshold = spotting.threshold_for(sensitivity) if threshold is None else threshold
        feed = spotting.feed_of(file, self.crop, only or self.reader.only)
        yield from spotting.spot(feed, self.bundle, self.classifier, threshold)

    def checked_name(self, word: str, origin: Path | None = None) -> str:
        if spelling.key(word) == UNKNOWN:
            raise InputError(
                f"{origin or self.bundle.folder}: {word!r} is already one of this model's answers"
            )
        return spelling.normalise(word)

    def add(self, read: list[tuple[Example, list[str]]]) -> list[str]:
        """Store these takes, and give their notes with what they sound like."""
        ids = self.store([example for example, _ in read])
        found = review.findings(self.bundle, self.examples(), ids, known={})
        return [note for _, notes in read for note in notes] + list(map(str, found))

    def store(self, examples: list[Example]) -> list[str]:
        """Returns their ids."""
        with vocabulary.editing(self.bundle.folder, self.known) as stored:
            before, known = len(stored), dict.fromkeys(example.word for example in stored)
            for example in examples:
                word = spelling.first_typed(example.word, known)
                known[word] = None
                stored.append(replace(example, word=word))
            return [example.id for example in stored[before:]]

    def classifier(self, streams: Sequence[str], name: str) -> Classifier:
        """For the recording of this name, with the words that are enrolled now."""
        self.reader.require_head(streams, name)
        return self.classifier_at(vocabulary.file_version(self.bundle.folder), tuple(streams))

    def build_classifier(self, file_version: object, streams: tuple[str, ...]) -> Classifier:
        return Classifier(self.bundle, self.examples(), streams)

    def examples(self) -> list[Example]:
        return self.examples_at(vocabulary.file_version(self.bundle.folder))

    def stored(self) -> list[Example]:
        self.known = vocabulary.read(self.bundle.folder, self.known)
        return self.known

    def read_examples(self, file_version: object) -> list[Example]:
        """With their embeddings loaded, since another process may forget a take at any time."""
        try:
            return list(map(self.reader.loaded, self.stored()))
        except InputError:
            if vocabulary.file_version(self.bundle.folder) == file_version:
                raise
            return self.examples()

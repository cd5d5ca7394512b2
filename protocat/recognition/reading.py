"""Reading a user's recording as one model needs it, and making a take of it."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Number
from os import PathLike
from pathlib import Path

import numpy as np

from protocat.errors import InputError
from protocat.media.clip import Clip
from protocat.media.recording import Crop
from protocat.media.source import Source, name_of
from protocat.recognition.archives import Sealed
from protocat.recognition.bundle import Bundle
from protocat.recognition.classifier import by_preference
from protocat.recognition.excerpts import SOUND_ALONE, Excerpt, read_word
from protocat.recognition.lips.excerpts import read_before_lips, read_with_lips
from protocat.recognition.phrases import is_sentence
from protocat.recognition.vocabulary import Example

Recorded = Source | Clip


class Reader:
    def __init__(self, bundle: Bundle, crop: Crop) -> None:
        self.bundle, self.crop, heads = bundle, crop, bundle.card["heads"]
        self.weights_id = "".join(head["sha256"][:8] for head in heads.values())
        # A model of sound alone has no use for a face, and must not fail for want of one.
        self.only = "audio" if list(heads) == ["audio"] else None

    def excerpt(
        self,
        source: Recorded,
        at: float | None,
        only: str | None,
        phrase: bool,
        is_take: bool = False,
    ) -> Excerpt:
        """Its `speech` is None if one word is to be taken out of a sentence."""
        if self.bundle.lips:
            excerpt = read_with_lips(self.bundle.lips, source, self.crop, at, only)
        elif self.bundle.learns_lips:
            excerpt = read_before_lips(source, self.crop, at, only, is_take)
        else:
            frames = None if self.bundle.hears_phrases else self.bundle.frames
            excerpt = read_word(source, self.crop, frames, at, only or self.only)
        notes = [note for note in excerpt.notes if not (self.only and note == SOUND_ALONE)]
        if at is None or phrase or excerpt.speech is None or not is_sentence(excerpt.speech):
            return replace(excerpt, notes=notes)
        if self.bundle.hears_phrases:
            notes.insert(0, f"took one word, at {at:.2f} s; --phrase takes the whole utterance")
        return replace(excerpt, notes=notes, speech=None)

    def read_take(
        self, word: str, source: Recorded, at: float | None, only: str | None, phrase: bool
    ) -> tuple[Example, list[str]]:
        excerpt, name = self.excerpt(source, at, only, phrase, is_take=True), name_of(source)
        self.require_head(list(excerpt.clip.streams), name)
        file = None if name.startswith("<") else str(Path(name).absolute())
        parts = Sealed.of(excerpt.clip.streams), Sealed.of({})
        example = Example(word, excerpt.centre, self.crop.width, *parts, "", excerpt.speech, file)
        return self.embedded(example), [f"{name}: {note}" for note in excerpt.notes]

    def embedded(self, example: Example) -> Example:
        clip = example.clip
        is_other_crop = not np.isclose(example.crop_width, self.crop.width, rtol=0.1)
        if is_other_crop and self.bundle.lips and clip.audio is not None:
            clip = clip.only(["audio"])
        if is_other_crop and clip.video is not None and self.only is None:
            raise InputError(
                f"{example.word!r} was cropped {example.crop_width:g} eye spans wide, but this "
                f"model takes {self.crop.width:g}: enrol it again from its recordings"
            )
        templates = self.bundle.templates(self.bundle.heard(clip, example.centre, example.speech))
        embeddings = Sealed.of({name: x.half().cpu().numpy() for name, x in templates.items()})
        return replace(example, model=self.weights_id, embeddings=embeddings)

    def loaded(self, example: Example) -> Example:
        if example.model != self.weights_id:  # new weights have been copied over the old ones
            return self.embedded(example)
        _ = example.embeddings.arrays
        return example

    def require_head(self, streams: Sequence[str], name: str) -> None:
        if not by_preference(self.bundle, streams):
            raise InputError(f"{name}: has only {streams[0]}, which this model has no head for")


def one_or_several(files: Recorded | Sequence[Recorded]) -> list[Recorded]:
    if isinstance(files, str | PathLike | Clip) or hasattr(files, "read") or hasattr(files, "ndim"):
        return [files]  # type: ignore[list-item]
    several: list = list(files)  # type: ignore[arg-type]
    # What ends in a number is samples, or a pair of them and their rate.
    return [files] if several and isinstance(several[-1], Number) else several  # type: ignore[list-item]

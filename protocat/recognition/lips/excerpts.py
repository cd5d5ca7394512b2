"""Reading a word for a model that learns lips. The sound serves wherever the picture cannot."""

import os
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from protocat.errors import InputError
from protocat.media import locate
from protocat.media.clip import Clip
from protocat.media.decode import Decoder
from protocat.media.mesh_weights import present_folder
from protocat.media.recording import Crop
from protocat.media.source import Source, binary_file, drained, is_seekable, name_of
from protocat.recognition.excerpts import SOUND_ALONE, Excerpt, read_word
from protocat.recognition.lips.portraits import SAME_FACE

if TYPE_CHECKING:
    from protocat.recognition.lips.reader import LipReader

UNLEARNT = "this model reads no lips until `protocat learn-lips` has taught it"
OTHER = "the face is not the one whose lips were learnt"
DOUBTFUL = "the face looks unlike the one that was learnt; more talk, filmed like this, would help"
LONGEST_CROPPED = 30  # seconds, of a take whose mouth is kept for lips that may never be learnt


def is_file(source: object) -> bool:
    return isinstance(source, str | os.PathLike) or hasattr(source, "read")


def rereadable(source: Source | Clip) -> Source | Clip:
    """A pipe is copied into memory."""
    if not is_file(source):
        return source
    name = name_of(source)
    with suppress(OSError), binary_file(source, name) as file:  # its reader will explain
        if not is_seekable(file):
            copy: Any = drained(file, name)
            copy.name = name
            return copy  # type: ignore[no-any-return]
    return source


def picture_seconds(source: Source | Clip) -> float | None:
    """None if it has no picture."""
    if isinstance(source, Clip):
        return None if source.video is None else 0  # it is cropped already
    if not is_file(source):
        return None
    with Decoder(source, live=False) as decoder:
        return decoder.seconds() if "video" in decoder.streams else None


def by_sound(source: Source | Clip, crop: Crop, at: float | None, why: str | None) -> Excerpt:
    excerpt = read_word(source, crop, None, at, "audio")
    notes = [note for note in excerpt.notes if note != SOUND_ALONE]
    return replace(excerpt, notes=[*notes, f"{SOUND_ALONE}: {why}"] if why else notes)


def read_before_lips(
    source: Source | Clip, crop: Crop, at: float | None, only: str | None, is_take: bool
) -> Excerpt:
    """A take keeps its mouth for later, if that can be had without a download or a long wait."""
    if only == "video":
        raise InputError(f"{name_of(source)}: {UNLEARNT}")
    source = rereadable(source)
    if only or (seconds := picture_seconds(source)) is None:
        return by_sound(source, crop, at, None)
    try:
        excerpt = by_sound(source, crop, at, UNLEARNT)
    except InputError as error:
        raise InputError(f"{error}; {UNLEARNT}") from None
    with suppress(InputError):
        if is_take and seconds <= LONGEST_CROPPED and (not seconds or present_folder()):
            both = read_word(source, crop, None, at, None)
            if len(both.clip.streams) == 2:
                return replace(both, notes=excerpt.notes)
    return excerpt


def read_with_lips(
    lips: "LipReader", source: Source | Clip, crop: Crop, at: float | None, only: str | None
) -> Excerpt:
    source, name = rereadable(source), name_of(source)
    if only == "audio" or (only is None and picture_seconds(source) is None):
        return by_sound(source, crop, at, None)
    try:
        excerpt = read_word(source, crop, None, at, only, lips.utterances)
    except InputError as error:
        if only is None:
            with suppress(InputError):
                cause = str(error).removeprefix(f"{name}: ").partition(";")[0]
                return by_sound(source, crop, at, cause)
        raise
    clip, notes = excerpt.clip, excerpt.notes
    if clip.video is None or lips.likeness(clip.video) >= SAME_FACE:
        return excerpt
    if clip.audio is not None and locate.speech(clip.audio):
        return replace(
            excerpt, clip=clip.only(["audio"]), notes=[*notes, f"{SOUND_ALONE}: {OTHER}"]
        )
    if not lips.fits(clip.only(["video"])):
        raise InputError(f"{name}: {OTHER}, and there is no voice to go by")
    return replace(excerpt, clip=clip.only(["video"]), notes=[*notes, DOUBTFUL])

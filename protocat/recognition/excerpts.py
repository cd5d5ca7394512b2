"""Reading one word out of a user's recording."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from protocat.config import FRAME_RATE
from protocat.errors import InputError
from protocat.media.clip import Clip, first_frame
from protocat.media.locate import audible, locate
from protocat.media.recording import Crop, Recording

SHORTEST_FRAMES = 5
CONTEXT_FRAMES = 40  # kept on each side of the word, for a later model with longer clips


@dataclass(frozen=True)
class Excerpt:
    clip: Clip  # the word with its surroundings
    centre: float  # seconds into the clip
    at: float  # seconds into the recording
    notes: list[str]


def time_for_each(at: float | Sequence[float] | None, paths: Sequence[Path]) -> list[float | None]:
    times: list[float | None] = list(at) if isinstance(at, Sequence) else [at]
    if len(times) not in (1, len(paths)):
        raise InputError(
            f"got {len(times)} times for {len(paths)} files: give one, or one for each"
        )
    return times * (len(paths) // len(times))


def read_word(path: Path, crop: Crop, frames: int, at: float | None, only: str | None) -> Excerpt:
    """The word at `at` seconds, or else wherever it is found, for a model of `frames` frames."""
    recording = Recording(path, crop, only)
    whole = recording.whole()
    seconds = whole.frames / FRAME_RATE
    lasts = "is cut short after" if recording.source.cut_short else "lasts"
    if whole.frames < SHORTEST_FRAMES:
        raise InputError(f"{path}: {lasts} {seconds:.2f} s, which is too short for a word")
    if whole.audio is not None and not audible(whole):
        recording.mute()
        whole = Clip(whole.video, None)
    notes = recording.notes
    if at is None:
        if (utterance := locate(whole)) is None:
            raise InputError(f"{path}: no speech found; give the word's time with --at")
        at = utterance.centre
        if utterance.rivals or utterance.seconds > max(1.5 * frames / FRAME_RATE, 1):
            notes.append(
                f"there is more than one word's speech: took {at:.2f} s; --at chooses another time"
            )
    elif not 0 <= at <= seconds:
        raise InputError(f"{path}: {lasts} {seconds:.2f} s, so there is nothing at {at:g} s")
    if whole.video is not None:
        recording.require_face(first_frame(at, frames, whole.frames), frames)
    if len(whole.streams) == 1:
        notes.append(f"used the {'lips' if whole.audio is None else 'sound'} alone")
    start = max(int(at * FRAME_RATE) - CONTEXT_FRAMES, 0)
    clip = whole.window(start, min(2 * CONTEXT_FRAMES + 1, whole.frames - start))
    return Excerpt(clip, at - start / FRAME_RATE, at, notes)

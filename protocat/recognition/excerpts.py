"""Reading one word or phrase out of a user's recording."""

import math
from collections.abc import Callable, Sequence, Sized
from dataclasses import dataclass

import numpy as np

from protocat.config import CROP_SIZE, FRAME_RATE, SAMPLE_RATE, SAMPLES_PER_FRAME
from protocat.errors import InputError
from protocat.media.clip import Clip, cut, first_frame
from protocat.media.locate import LONGEST_PAUSE, Utterance, audible, strongest, utterances
from protocat.media.recording import SILENT_TRACK, Block, Crop, Recording
from protocat.media.source import Source, name_of

SHORTEST_FRAMES = 3
CONTEXT_FRAMES = 40  # kept on each side of the word's middle, for a later model with longer clips
MARGIN_FRAMES = 12  # kept on each side of a long utterance
LONGEST_UTTERANCE = 10.0  # seconds
RIVAL_SHARE = 0.25  # of the chosen utterance's strength, from which another is worth a note
OVERHANG = 0.2  # seconds by which speech may exceed a window unremarked, as words fade in and out
CLIPPED_SHARE = 0.02  # of the samples, that lie at the peak when the sound clips
QUIETEST_CLIPPING = 1000  # a lower peak is flat from rounding, or is a hum
SOUND_ALONE = "used the sound alone"
MISSING = {"audio": "sound", "video": "face"}


@dataclass(frozen=True)
class Excerpt:
    clip: Clip  # the utterance with its surroundings
    centre: float  # seconds into the clip
    at: float  # seconds into the recording
    notes: list[str]
    speech: tuple[float, float] | None  # the utterance's start and end, in seconds into the clip


def time_for_each(at: float | Sequence[float] | None, sources: Sized) -> list[float | None]:
    times: list[float | None] = list(at) if isinstance(at, Sequence) else [at]
    if len(times) not in (1, len(sources)):
        raise InputError(
            f"got {len(times)} times for {len(sources)} files: give one, or one for each"
        )
    return times * (len(sources) // len(times))


def read_word(
    source: Source | Clip,
    crop: Crop,
    frames: int | None,
    at: float | None,
    only: str | None,
    find: Callable[[Clip], list[Utterance]] = utterances,
) -> Excerpt:
    """The utterance at `at` seconds, or else the strongest one.

    `frames` is the model's window, or None if it hears whole phrases.
    """
    name = name_of(source)
    whole, notes = read_whole(source, crop, at, only)
    found = find(whole)
    utterance = strongest(found) if at is None else around(found, at)
    if at is None:
        if utterance is None:
            lips = ", or read the lips alone with `--only video`" if len(whole.streams) > 1 else ""
            raise InputError(f"{name}: no speech found; give the word's time with --at{lips}")
        at = utterance.centre
        notes += choice_notes(utterance, found, frames)
    elif utterance is None and whole.audio is not None:
        notes.append(f"no speech was detected at {at:.2f} s")

    start, end = (at, at) if utterance is None else span(utterance, at)
    first, stop = int(start * FRAME_RATE), math.ceil(end * FRAME_RATE)
    if frames is None and utterance is not None:
        word = whole.part(first, stop - first)
    else:
        length = frames or FRAME_RATE
        word = whole.part(first_frame(at, length, whole.frames), length)
    usable, stream_notes = usable_streams(word, name, at)

    middle = int(at * FRAME_RATE)
    first = max(min(first - MARGIN_FRAMES, middle - CONTEXT_FRAMES), 0)
    stop = min(max(stop + MARGIN_FRAMES, middle + CONTEXT_FRAMES + 1), whole.frames)
    clip, offset = whole.window(first, stop - first).only(usable), first / FRAME_RATE
    speech = None if utterance is None else (start - offset, end - offset)
    return Excerpt(clip, at - offset, at, notes + stream_notes, speech)


def read_whole(
    source: Source | Clip, crop: Crop, at: float | None, only: str | None
) -> tuple[Block, list[str]]:
    """With notes, and without a sound track that is silent."""
    name, lasts = name_of(source), "lasts"
    if isinstance(source, Clip):
        whole, notes = checked(source, only, name), []
    else:
        recording = Recording(source, crop, only, live=False)
        whole, notes = recording.whole(), recording.notes
        lasts = "is cut short after" if recording.decoder.cut_short else lasts
    seconds = whole.frames / FRAME_RATE
    if whole.frames < SHORTEST_FRAMES:
        raise InputError(f"{name}: {lasts} {seconds:.2f} s, which is too short for a word")
    if at is not None and not 0 <= at <= seconds:
        raise InputError(f"{name}: {lasts} {seconds:.2f} s, so there is nothing at {at:g} s")
    if whole.audio is None or audible(whole):
        return whole, notes
    if whole.video is None:
        raise InputError(f"{name}: is silent")
    return Block(whole.video, None, whole.seen), list(dict.fromkeys([*notes, SILENT_TRACK]))


def checked(clip: Clip, only: str | None, name: str) -> Block:
    """A caller's clip, with as much sound as picture. A black crop shows no face."""
    clip = clip.only([only]) if only else clip
    video, audio = clip.video, clip.audio
    if video is None and audio is None:
        raise InputError(f"{name}: has no {only or 'streams'}")
    if video is not None and (video.dtype != np.uint8 or video.shape[1:] != (CROP_SIZE,) * 2):
        raise InputError(f"{name}: video must be uint8 [frames, {CROP_SIZE}, {CROP_SIZE}]")
    if audio is not None and (audio.dtype != np.int16 or audio.ndim != 1):
        raise InputError(f"{name}: audio must be int16 [samples], at {SAMPLE_RATE} Hz")
    audio = None if audio is None else cut(audio, 0, clip.frames * SAMPLES_PER_FRAME)
    seen = np.zeros(clip.frames, bool) if video is None else video.any(axis=(1, 2))
    return Block(video, audio, np.asarray(seen))


def around(found: list[Utterance], at: float) -> Utterance | None:
    reach = LONGEST_PAUSE / 2
    return strongest([u for u in found if u.start - reach <= at <= u.end + reach])


def span(utterance: Utterance, at: float) -> tuple[float, float]:
    """Its start and end, or those of as much as is kept around `at`."""
    start = max(utterance.start, min(at + LONGEST_UTTERANCE / 2, utterance.end) - LONGEST_UTTERANCE)
    return start, min(utterance.end, start + LONGEST_UTTERANCE)


def choice_notes(chosen: Utterance, found: list[Utterance], frames: int | None) -> list[str]:
    notes = []
    count = sum(other.strength >= RIVAL_SHARE * chosen.strength for other in found)
    if count > 1:
        notes.append(
            f"there are {count} separate utterances: took the one at {chosen.centre:.2f} s; "
            "--at chooses another"
        )
    if frames is not None and chosen.seconds > frames / FRAME_RATE + OVERHANG:
        notes.append(
            f"the speech lasts {chosen.seconds:.2f} s, but this model hears only "
            f"{frames / FRAME_RATE:.2f} s: took the part around {chosen.centre:.2f} s; "
            "--at chooses another"
        )
    return notes


def usable_streams(word: Block, name: str, at: float) -> tuple[list[str], list[str]]:
    """The streams that are there throughout `word`, and notes on them."""
    present = {"audio": audible(word) or word.video is None, "video": word.seen.all()}
    usable = [stream for stream in word.streams if present[stream]]
    if not usable:
        absent = " and ".join(f"no {MISSING[stream]}" for stream in word.streams)
        raise InputError(f"{name}: {absent} at {at:.2f} s")
    notes = []
    if len(usable) == 1:
        used = SOUND_ALONE if usable == ["audio"] else "used the lips alone"
        lost = [MISSING[stream] for stream in word.streams if stream not in usable]
        notes.append(f"no {lost[0]} at {at:.2f} s: {used}" if lost else used)
    if "audio" in usable and is_clipped(word.streams["audio"]):
        notes.append("the sound clips; record more quietly, or further from the microphone")
    return usable, notes


def is_clipped(audio: np.ndarray) -> bool:
    """Against its own peak, as sound that has clipped may have been turned down since."""
    size = np.abs(audio.astype(np.int32))
    return bool(
        size.max() >= QUIETEST_CLIPPING and np.mean(size >= 0.95 * size.max()) >= CLIPPED_SHARE
    )

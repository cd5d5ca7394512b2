"""The three ways from a source to its clips: a fixed box, a followed face, or ready pictures."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from pipeline_steps.corpora import Options, Row
from pipeline_steps.corpora.lrw1000 import frame_number
from protocat.config import CROP_SIZE, FRAME_RATE, SAMPLE_RATE, SAMPLES_PER_FRAME
from protocat.errors import InputError
from protocat.media import decode
from protocat.media.clip import Clip, cut, first_frame
from protocat.media.locate import locate
from protocat.media.recording import Crop, Recording

BOX_CENTRE = (163, 127)  # row and column, in LRW's frames of 256 x 256
BOX_WIDTH = 1.3  # in eye spans; an estimate, also for LRW-1000's crops
SOUND_MARGIN = 0.2  # seconds by which an LRW-1000 sound file starts before its word


@dataclass(frozen=True)
class Cut:
    clip: Clip
    first: int = 0  # the source's frame at which the clip starts
    flaw: str | None = None  # of a clip that is kept all the same


# A reader opens one source, and gives a function that cuts a row's clip from it.
Cutter = Callable[[Row], Cut]


def crop_of(reader: str, settings: Options) -> Crop:
    usual = Crop().width if reader == "faces" else BOX_WIDTH
    return Crop(usual * settings["crop"], settings.get("landmarks"))


def box(root: Path, source: str, settings: Options) -> Cutter:
    path, half = root / source, round(CROP_SIZE * settings["crop"] / 2)
    rows, columns = (slice(centre - half, centre + half) for centre in BOX_CENTRE)
    frames, sound = decode.boxed(path, (rows, columns), (256, 256))
    if len(frames) != settings["frames"]:
        raise InputError(f"{path}: has {len(frames)} frames in place of {settings['frames']}")
    if 2 * half != CROP_SIZE:
        frames = [cv2.resize(frame, (CROP_SIZE, CROP_SIZE)) for frame in frames]
    clip = Clip(np.stack(frames), cut(sound[-settings["samples"] :], 0, settings["samples"]))
    return lambda row: Cut(clip)


def faces(root: Path, source: str, settings: Options) -> Cutter:
    recording = Recording(root / source, crop_of("faces", settings))
    if len(recording.streams) < 2:
        raise InputError(f"{recording.path}: has only {recording.streams[0]}")
    whole, frames = recording.whole(), settings["frames"]

    def cutter(row: Row) -> Cut:
        if row.start is not None and row.end is not None:
            centre = (row.start + row.end) / 2
        elif utterance := locate(whole):
            centre = utterance.centre
        else:
            raise InputError(f"{recording.path}: no speech found")
        if centre * FRAME_RATE > whole.frames:
            raise InputError(f"{recording.path}: ends before {row.word!r} at {centre:.2f} s")
        first = first_frame(centre, frames, whole.frames)
        recording.require_face(first, frames)
        return Cut(whole.window(first, frames), first)

    return cutter


def pictures(root: Path, source: str, settings: Options) -> Cutter:
    frames, samples = settings["frames"], settings["samples"]

    def cutter(row: Row) -> Cut:
        assert row.start is not None and row.end is not None
        start, end = frame_number(row.start), frame_number(row.end)
        first = int((start + end) / 2 - frames / 2)
        found = {
            n: picture(root / "frames" / source / f"{n}.jpg") for n in range(first, first + frames)
        }
        present = {number: image for number, image in found.items() if image is not None}
        if not present:
            raise InputError(
                f"{root / 'frames' / source}: has none of frames {first} to {first + frames - 1}"
            )
        # The authors move the frames that exist to the front. Aligned, each keeps its place.
        video = np.zeros((frames, CROP_SIZE, CROP_SIZE), np.uint8)
        slots = [n - first for n in present] if settings["align_audio"] else range(len(present))
        video[list(slots)] = list(present.values())
        path = root / "audio" / str(row.sound)
        sound = (
            decode.whole_sound(path)
            if path.exists() and path.stat().st_size
            else np.zeros(0, np.int16)
        )
        offset = max(len(sound) - samples, 0) // 2
        if settings["align_audio"]:
            offset = (first - 1) * SAMPLES_PER_FRAME - round(
                max(row.start - SOUND_MARGIN, 0) * SAMPLE_RATE
            )
        # A window may start before its track; that is no fault of the data.
        missing = sum(number >= 1 for number in found) - len(present)
        flaws = [f"{missing} frames missing"] * bool(missing)
        flaws += [f"{row.sound} is {'empty' if path.exists() else 'missing'}"] * (not len(sound))
        return Cut(Clip(video, cut(sound, offset, samples)), first, "; ".join(flaws) or None)

    return cutter


def picture(path: Path) -> np.ndarray | None:
    image = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) if path.exists() else None
    return None if image is None else cv2.resize(image, (CROP_SIZE, CROP_SIZE))


READERS = {"box": box, "faces": faces, "pictures": pictures}

"""A clip of LRW-1000 is 40 ready mouth pictures around a word, and that word's own sound file."""

from pathlib import Path

import cv2
import numpy as np

from pipeline_steps.corpora.cuts import Cropping, Cut, Cutter
from pipeline_steps.corpora.lrw1000.annotations import frame_number
from pipeline_steps.corpora.tables import Row
from protocat.config import CROP_SIZE, SAMPLE_RATE, SAMPLES_PER_FRAME
from protocat.errors import InputError
from protocat.media import decode
from protocat.media.clip import Clip, cut

CROP_WIDTH = 1.3  # in eye spans; an estimate
SOUND_MARGIN = 0.2  # seconds by which a sound file starts before its word


def picture(path: Path) -> np.ndarray | None:
    image = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) if path.exists() else None
    return None if image is None else cv2.resize(image, (CROP_SIZE, CROP_SIZE))


def open_source(root: Path, source: str, cropping: Cropping) -> Cutter:
    frames, samples, track = cropping.frames, cropping.samples, root / "frames" / source
    is_aligned = cropping.spec.selection["align_audio"]
    pictures: dict[int, np.ndarray | None] = {}  # neighbouring words share them

    def cutter(row: Row) -> Cut:
        assert row.start is not None
        first = int((frame_number(row.start) + frame_number(row.end)) / 2 - frames / 2)
        numbers = range(first, first + frames)
        pictures.update({n: picture(track / f"{n}.jpg") for n in numbers if n not in pictures})
        present = {n: image for n in numbers if (image := pictures[n]) is not None}
        if not present:
            raise InputError(f"{track}: has none of frames {first} to {numbers[-1]}")
        # The authors move the frames that exist to the front. Aligned, each keeps its place.
        video = np.zeros((frames, CROP_SIZE, CROP_SIZE), np.uint8)
        slots = [n - first for n in present] if is_aligned else range(len(present))
        video[list(slots)] = list(present.values())

        path = root / "audio" / str(row.sound)
        sound = decode.whole_sound(path) if path.stat().st_size else np.zeros(0, np.int16)
        offset = max(len(sound) - samples, 0) // 2
        if is_aligned:
            sound_start = round(max(row.start - SOUND_MARGIN, 0) * SAMPLE_RATE)
            offset = (first - 1) * SAMPLES_PER_FRAME - sound_start

        flaws = []
        # A window may start before its track; that is no fault of the data.
        if missing := sum(number >= 1 for number in numbers) - len(present):
            flaws.append(f"{missing} frames missing")
        if not len(sound):
            flaws.append(f"{row.sound} is empty")
        return Cut(Clip(video, cut(sound, offset, samples)), first, "; ".join(flaws) or None)

    return cutter

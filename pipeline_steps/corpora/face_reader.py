"""Cutting words from recordings in which the face has to be found and followed."""

from pathlib import Path

from pipeline_steps.corpora.cuts import Cropping, Cut, Cutter
from pipeline_steps.corpora.tables import Row
from protocat.config import FRAME_RATE
from protocat.errors import InputError
from protocat.media.clip import first_frame
from protocat.media.locate import locate
from protocat.media.recording import Crop, Recording

CROP_WIDTH = Crop().width


def open_source(root: Path, source: str, cropping: Cropping) -> Cutter:
    crop = Crop(CROP_WIDTH * cropping.spec.crop, cropping.spec.landmarks)
    recording = Recording(root / source, crop)
    if len(recording.streams) < 2:
        raise InputError(f"{recording.path}: has only {recording.streams[0]}")
    whole, frames = recording.whole(), cropping.frames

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

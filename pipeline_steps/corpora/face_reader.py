"""Cutting words from ordinary recordings, in which any face has to be found and followed."""

from pathlib import Path

from pipeline_steps.corpora.cuts import Cropping, Cut, Cutter
from pipeline_steps.corpora.tables import Row
from protocat.config import FRAME_RATE
from protocat.errors import InputError
from protocat.media.clip import first_frame
from protocat.media.locate import locate
from protocat.media.recording import LONGEST_SECONDS, Crop, Recording

CROP_WIDTH = Crop().width


def open_source(root: Path, source: str, cropping: Cropping) -> Cutter:
    crop, streams = (
        Crop(CROP_WIDTH * cropping.spec.crop, cropping.spec.landmarks),
        cropping.spec.streams,
    )
    recording = Recording(root / source, crop, streams[0] if len(streams) == 1 else None)
    if len(recording.streams) < len(streams):
        raise InputError(f"{recording.path}: has only {recording.streams[0]}")
    is_long, frames = recording.source.seconds > LONGEST_SECONDS, cropping.frames
    whole = recording.on_disk(cropping.scratch) if is_long else recording.whole()
    flaw = "its file is cut short" if recording.source.cut_short else None

    def cutter(row: Row) -> Cut:
        if row.start is not None and row.end is not None:
            centre = (row.start + row.end) / 2
        elif is_long:
            raise InputError(f"{recording.path}: is too long for one word; give the word's times")
        elif utterance := locate(whole):
            centre = utterance.centre
        else:
            raise InputError(f"{recording.path}: no speech found")
        if centre * FRAME_RATE > whole.frames:
            raise InputError(f"{recording.path}: ends before {row.word!r} at {centre:.2f} s")
        first = first_frame(centre, frames, whole.frames)
        if "video" in streams:
            recording.require_face(first, frames)
        return Cut(whole.window(first, frames), first, flaw)

    return cutter

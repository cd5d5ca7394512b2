"""Cutting words from ordinary recordings, in which any face has to be found and followed."""

from pathlib import Path

from pipeline_steps.corpora.cuts import Cropping, Cut, Cutter
from pipeline_steps.corpora.tables import Row
from protocat.config import FRAME_RATE
from protocat.errors import InputError
from protocat.media.clip import Clip, first_frame
from protocat.media.locate import Utterance, audible, bursts, loudness, strongest, utterances
from protocat.media.recording import LONGEST_SECONDS, Crop, Recording

CROP_WIDTH = Crop().width


def open_source(root: Path, source: str, cropping: Cropping) -> Cutter:
    crop, streams = (
        Crop(CROP_WIDTH * cropping.spec.crop, cropping.spec.landmarks),
        cropping.spec.streams,
    )
    recording = Recording(
        root / source, crop, streams[0] if len(streams) == 1 else None, live=False
    )
    if len(recording.streams) < len(streams):
        raise InputError(f"{recording.name}: has only {recording.streams[0]}")
    is_long, frames = recording.decoder.seconds() > LONGEST_SECONDS, cropping.frames
    whole = recording.on_disk(cropping.scratch) if is_long else recording.whole()
    flaw = "its file is damaged" if recording.decoder.damaged else None
    flaw = "its file is cut short" if recording.decoder.cut_short else flaw

    def cutter(row: Row) -> Cut:
        if row.start is not None and row.end is not None:
            centre = (row.start + row.end) / 2
        elif is_long:
            raise InputError(f"{recording.name}: is too long for one word; give the word's times")
        elif utterance := word_in(whole):
            centre = utterance.centre
        else:
            raise InputError(f"{recording.name}: no speech found")
        if centre * FRAME_RATE > whole.frames:
            raise InputError(f"{recording.name}: ends before {row.word!r} at {centre:.2f} s")
        first = first_frame(centre, frames, whole.frames)
        word = whole.part(first, frames)
        if "video" in streams and not word.seen.all():
            raise InputError(f"{recording.name}: no face at {centre:.2f} s")
        return Cut(word, first, flaw)

    return cutter


def word_in(clip: Clip) -> Utterance | None:
    """The clip is labelled, so where no voice is detected its loudest sound is the word."""
    found = utterances(clip)
    if not found and audible(clip):
        found = bursts(loudness(clip.streams["audio"]), 0.1)
    return strongest(found)

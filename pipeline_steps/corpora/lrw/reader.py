"""A clip of LRW is the authors' fixed box in every frame, and the end of the sound."""

from pathlib import Path

import cv2
import numpy as np

from pipeline_steps.corpora.cuts import Cropping, Cut, Cutter
from protocat.config import CROP_SIZE
from protocat.errors import InputError
from protocat.media.clip import Clip, cut
from protocat.media.decode import Decoder
from protocat.media.picture import grey

BOX_CENTRE = (163, 127)  # row and column, in frames of 256 x 256
CROP_WIDTH = 1.3  # in eye spans; an estimate


def open_source(root: Path, source: str, cropping: Cropping) -> Cutter:
    path, half = root / source, round(CROP_SIZE * cropping.spec.crop / 2)
    rows, columns = (slice(centre - half, centre + half) for centre in BOX_CENTRE)
    with Decoder(path) as decoder:
        video = decoder.tracks.get("video")
        if "audio" not in decoder.streams or not video or (video.width, video.height) != (256, 256):
            raise InputError(f"{path}: expected a picture of 256 x 256, with sound")
        frames = [grey(frame, (rows, columns)) for _, frame in decoder.timed("video") if frame]
        sound = decoder.whole_sound()
    if decoder.damaged:
        raise InputError(f"{path}: damaged")
    if len(frames) != cropping.frames:
        raise InputError(f"{path}: has {len(frames)} frames in place of {cropping.frames}")
    if 2 * half != CROP_SIZE:
        frames = [cv2.resize(frame, (CROP_SIZE, CROP_SIZE)) for frame in frames]
    clip = Clip(np.stack(frames), cut(sound[-cropping.samples :], 0, cropping.samples))
    return lambda row: Cut(clip)

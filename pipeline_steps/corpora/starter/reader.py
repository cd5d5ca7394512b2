"""Each clip is altered in a way that its name decides, so that shards can be made again."""

import zlib
from pathlib import Path

import numpy as np

from pipeline_steps.corpora.cuts import Cropping, Cut, Cutter
from pipeline_steps.corpora.starter import REAL
from pipeline_steps.corpora.starter.augmentation import augmented
from pipeline_steps.corpora.tables import Row
from protocat.media.clip import Clip, cut
from protocat.media.decode import whole_sound
from protocat.media.recording import Crop

CROP_WIDTH = Crop().width
UNALTERED_SHARE = 0.4  # of the real clips
REAL_STRETCH, SYNTHETIC_STRETCH = 0.1, 0.2  # three voices must stand for many


def open_source(root: Path, source: str, cropping: Cropping) -> Cutter:
    sound, is_real = whole_sound(root / source), source.startswith(REAL)

    def cutter(row: Row) -> Cut:
        rng = np.random.default_rng(zlib.crc32(row.id.encode()))
        if is_real and rng.random() < UNALTERED_SHARE:
            return Cut(Clip(None, cut(sound, 0, cropping.samples)))
        stretch = REAL_STRETCH if is_real else SYNTHETIC_STRETCH
        return Cut(Clip(None, augmented(sound.astype(float), cropping.samples, rng, stretch)))

    return cutter

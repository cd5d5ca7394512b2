"""From decoded sound of any rate and layout to mono at 16 kHz, kept to its timestamps."""

from collections.abc import Iterable, Iterator

import av
import numpy as np

from protocat.config import FRAME_RATE, SAMPLE_RATE
from protocat.media.clip import to_int16
from protocat.media.source import check_rate

TIMING_TOLERANCE = 0.5 / FRAME_RATE
SILENCE = np.zeros(10 * SAMPLE_RATE, np.int16)  # a gap of any length is made of pieces of this
MIXER_MEMORY = 10 * SAMPLE_RATE  # samples over which the channels are compared
OPPOSED = -0.5  # a correlation below which a channel counts as inverted


class Mixer:
    """Resamples sound of one format, and averages its channels so that none cancels another."""

    def __init__(self, frame: av.AudioFrame) -> None:
        self.format, self.channels = format_of(frame), frame.layout.nb_channels
        # Mono AAC at 16 kHz then passes through untouched. PyAV cannot have many planes.
        self.resampler = av.AudioResampler(
            "fltp" if self.channels == 1 else "flt", rate=SAMPLE_RATE
        )
        self.products = np.zeros((self.channels, self.channels))

    def mono(self, frame: av.AudioFrame | None) -> np.ndarray:
        """int16 [samples]. None brings out the last few."""
        if frame is not None and (self.channels, *self.format[:2]) == (1, SAMPLE_RATE, "s16"):
            return frame.to_ndarray()[0]
        pieces = [piece.to_ndarray()[0] for piece in self.resampler.resample(frame)]
        if not pieces:
            return SILENCE[:0]
        samples = np.concatenate(pieces)
        if not np.abs(samples).max(initial=0) < 1e6:
            samples = np.nan_to_num(samples).clip(-1, 1)
        if self.channels == 1:
            return to_int16(samples)
        samples = samples.reshape(-1, self.channels)
        self.products = self.products * np.exp(-len(samples) / MIXER_MEMORY) + samples.T @ samples
        power = self.products.diagonal()
        inverted = self.products[power.argmax()] < OPPOSED * np.sqrt(power * power.max())
        signs = np.where(inverted == inverted[0], 1, -1).astype(np.float32)
        return to_int16(samples @ signs / self.channels)


def format_of(frame: av.AudioFrame) -> tuple[int, str, str]:
    return frame.sample_rate, frame.format.name, frame.layout.name


def samples(
    timed: Iterable[tuple[float | None, av.AudioFrame | None]], name: str
) -> Iterator[np.ndarray]:
    """int16 pieces from time 0, with silence in the gaps and without the overlaps.

    `timed` holds frames with their times, if known. A time alone says that none comes before it.
    """
    mixer, expected, overlap = None, 0.0, 0
    for time, frame in timed:
        late = 0 if time is None else time - expected
        if late > TIMING_TOLERANCE or (frame is not None and late < -TIMING_TOLERANCE):
            overlap -= round(late * SAMPLE_RATE)
            expected += round(late * SAMPLE_RATE) / SAMPLE_RATE
        while overlap < 0:
            gap = SILENCE[:-overlap]
            overlap += len(gap)
            yield gap
        if frame is None:
            continue
        if mixer is None or mixer.format != format_of(frame):
            check_rate(frame.sample_rate, name)
            if mixer is not None:
                yield mixer.mono(None)
            mixer = Mixer(frame)
        frame.pts = None
        mono = mixer.mono(frame)
        yield mono[overlap:]
        overlap = max(overlap - len(mono), 0)
        expected += frame.samples / frame.sample_rate
    if mixer is not None:
        yield mixer.mono(None)[overlap:]

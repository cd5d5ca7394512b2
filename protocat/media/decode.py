"""Grey frames and 16 kHz sound from a file, as streams, so that length costs no memory."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.video.reformatter import ColorRange

from protocat.config import FRAME_RATE, SAMPLE_RATE
from protocat.errors import InputError
from protocat.media import wav
from protocat.media.conform import LARGEST_SIDE, conformed_frames

SOUND_BLOCK_SECONDS = 10
LENGTH_TOLERANCE = 0.1  # seconds by which a whole sound file may fall short of its header
TIMING_TOLERANCE = 0.5 / FRAME_RATE
FULL_RANGE = np.clip(np.rint((np.arange(256) - 16) * 255 / 219), 0, 255).astype(np.uint8)
SILENCE = np.zeros(0, np.int16)
Box = tuple[slice, slice]


@dataclass(frozen=True)
class Source:
    """What a file holds. A regular picture is upright, of modest size and at 25 fps from 0."""

    path: Path
    picture: int | None  # the stream's index
    has_sound: bool
    regular: bool
    seconds: float
    cut_short: bool = False  # though what is left can be used


@contextmanager
def opened(path: Path) -> Iterator[InputContainer]:
    try:
        # An absolute path is never taken for a URL.
        with av.open(str(path.absolute()), metadata_errors="ignore") as container:
            yield container
    except av.FFmpegError as error:
        cause = "damaged, cut short or not a recording"
        if isinstance(error, OSError):
            cause = "cannot be read"
        raise InputError(f"{path}: {cause} ({error.strerror})") from None


def picture_of(container: InputContainer) -> av.VideoStream | None:
    cover_art = av.stream.Disposition.attached_pic
    return next((s for s in container.streams.video if cover_art not in s.disposition), None)


def probe(path: Path) -> Source:
    """Read every packet but decode only the first, which is cheap and finds a cut-off file."""
    with opened(path) as container:
        video = picture_of(container)
        if video is None and not container.streams.audio:
            raise InputError(f"{path}: has neither picture nor sound")
        origin = (container.start_time or 0) / av.time_base
        times, end, first = [], origin, None
        for packet in container.demux():
            if packet.pts is None or packet.time_base is None:
                continue
            end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
            if packet.stream is video and not packet.is_discard:
                times.append(float(packet.pts * packet.time_base) - origin)
            if packet.stream is video and first is None:
                first = next(iter(video.decode(packet)), None)
        promised = (container.duration or 0) / av.time_base
        if end < promised - max(0.25, 0.02 * promised):
            raise InputError(f"{path}: cut short, after {end:.1f} s of {promised:.1f} s")
        has_sound, seconds = bool(container.streams.audio), end - origin
        if video is None:
            cut_short = wav.is_cut_short(path) or end < promised - LENGTH_TOLERANCE
            return Source(path, None, has_sound, False, seconds, cut_short)
        drift = np.abs(np.sort(times) - np.arange(len(times)) / FRAME_RATE).max(initial=0)
        regular = (
            first is not None
            and first.rotation == 0
            and min(first.width, first.height) <= LARGEST_SIDE
            and abs(float(video.sample_aspect_ratio or 1) - 1) < 0.1
            and bool(drift < TIMING_TOLERANCE)
        )
        return Source(path, video.index, has_sound, regular, seconds)


def frames(source: Source) -> Iterator[np.ndarray]:
    """Full-range grey frames, uint8 [height, width], upright and at 25 a second."""
    assert source.picture is not None
    if not source.regular:
        yield from conformed_frames(source.path, source.picture)
        return
    with opened(source.path) as container:
        stream = container.streams[source.picture]
        stream.codec_context.thread_count = 1
        yield from map(grey, container.decode(stream))  # type: ignore[arg-type]


def grey(frame: av.VideoFrame, box: Box = np.s_[:, :]) -> np.ndarray:
    """Full-range luma. Most video holds it already, squeezed into 16..235."""
    if frame.format.name != "yuv420p" or frame.color_range == ColorRange.JPEG:
        return frame.to_ndarray(format="gray")[box]
    luma = np.asarray(frame.planes[0], np.uint8).reshape(frame.height, -1)[:, : frame.width]
    return cv2.LUT(luma[box], FULL_RANGE)


def boxed(path: Path, box: Box, size: tuple[int, int]) -> tuple[list[np.ndarray], np.ndarray]:
    """One part of each frame, and the sound, of a short regular file in a single pass."""
    with opened(path) as container:
        video, audio = container.streams.video, container.streams.audio
        if not (video and audio) or (video[0].width, video[0].height) != size:
            raise InputError(f"{path}: expected a picture of {size[0]} x {size[1]}, with sound")
        video[0].codec_context.thread_count = 1
        pictures, sounds = [], []
        for frame in container.decode(video[0], audio[0]):
            if isinstance(frame, av.AudioFrame):
                sounds.append(frame)
            elif isinstance(frame, av.VideoFrame):
                pictures.append(grey(frame, box))
        return pictures, np.concatenate([SILENCE, *samples(container, sounds)])


def sound(path: Path) -> Iterator[np.ndarray]:
    """Blocks of mono int16 at 16 kHz, from the moment that the file starts."""
    with opened(path) as container:
        yield from samples(container, container.decode(audio=0))


def samples(container: InputContainer, decoded: Iterable[av.AudioFrame]) -> Iterator[np.ndarray]:
    rate, origin = container.streams.audio[0].rate, (container.start_time or 0) / av.time_base
    for block in resampled(mono_blocks(decoded, rate, origin), rate):
        yield np.clip(np.rint(block * 32768), -32768, 32767).astype(np.int16)


def mono_blocks(decoded: Iterable[av.AudioFrame], rate: int, origin: float) -> Iterator[np.ndarray]:
    """Float samples at the file's own rate, padded or trimmed to keep to their timestamps."""
    to_float = av.AudioResampler(format="fltp")
    pieces, position, flushed = [], 0, 0
    for frame in decoded:
        gap = 0 if frame.time is None else round((frame.time - origin) * rate) - position
        gap = gap if abs(gap) > TIMING_TOLERANCE * rate else 0
        for converted in to_float.resample(frame):
            channels = converted.to_ndarray()
            mono = channels[0] if len(channels) == 1 else channels.mean(axis=0)
            pieces.append(np.pad(mono, (gap, 0)) if gap > 0 else mono[-gap:])
            position, gap = position + len(pieces[-1]), 0
        if position - flushed >= SOUND_BLOCK_SECONDS * rate:
            yield np.concatenate(pieces)
            pieces, flushed = [], position
    if pieces:
        yield np.concatenate(pieces)


def resampled(blocks: Iterator[np.ndarray], rate: int) -> Iterator[np.ndarray]:
    """Overlap the blocks, so that the result is that of resampling the whole at once."""
    if rate == SAMPLE_RATE:
        yield from blocks
        return
    import torch
    from torchaudio.transforms import Resample

    resample = Resample(rate, SAMPLE_RATE)
    period = rate // math.gcd(rate, SAMPLE_RATE)
    margin = period * math.ceil(256 / period)
    skip = margin * SAMPLE_RATE // rate
    pending = np.zeros(margin, np.float32)
    for block in blocks:
        pending = np.concatenate([pending, block])
        ready = (len(pending) - 2 * margin) // period * period
        if ready > 0:
            yield resample(torch.from_numpy(pending[: ready + 2 * margin]))[skip:-skip].numpy()
            pending = pending[ready:]
    yield resample(torch.from_numpy(pending))[skip:].numpy()


def whole_sound(path: Path) -> np.ndarray:
    return np.concatenate([SILENCE, *sound(path)])

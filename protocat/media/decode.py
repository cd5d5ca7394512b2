"""Grey frames and 16 kHz sound from one pass over a file or pipe, so length costs no memory."""

import math
import os
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, Self

import av
import numpy as np
from av.container import InputContainer
from av.format import Flags

from protocat.config import FRAME_RATE
from protocat.errors import InputError
from protocat.media import sound, wav
from protocat.media.container import (
    MOST_PIXELS,
    InterruptedReadError,
    chosen,
    open_container,
    open_live,
)
from protocat.media.source import Source, binary_file, drained, is_seekable, name_of
from protocat.media.timeline import LONGEST_BROADCAST_GAP, LONGEST_GAP, Timeline

# Containers whose header states their length. For the others, FFmpeg estimates or measures it.
STATES_LENGTH = {"mov", "matroska", "avi", "asf", "flv", "mxf", "wav", "w64", "aiff", "caf", "flac"}
UNTIMED = {"mp3", "aac"}  # their timestamps are made up, and go wrong when the rate changes
DEEPEST_PIXEL = 32  # bits, as in 10-bit 4:2:2; a deeper picture may have fewer pixels
WAV_PACKET = 2**16  # bytes; each packet costs far more than its samples do
FINE_SIDE = 720  # pixels, from which the edges of a codec's blocks are too fine to need smoothing
LENGTH_TOLERANCE = 0.1  # seconds by which a whole sound file may fall short of its header
SOUND_OVERHANG = 0.25  # seconds by which sound may outlast the picture and just be dropped
# Seconds by which one stream may run ahead in the file before the other counts as missing.
PATIENCE, LIVE_PATIENCE = 30, 2


class Decoder:
    """Reads the streams once, side by side. `only` restricts it to "audio" or "video".

    A pipe is read as it arrives if `live`, and otherwise to its end first.
    """

    def __init__(self, source: Source, only: str | None = None, live: bool = True) -> None:
        self.name, self.only = name_of(source), only
        self.cut_short = self.damaged = False  # though what is left can be used
        self.live = False
        with ExitStack() as stack, self.explained():
            file = stack.enter_context(binary_file(source, self.name))
            self.live = live and not is_seekable(file)
            if self.live:
                self.container = open_live(file, self.name)
            else:
                self.file = file if is_seekable(file) else drained(file, self.name)
                self.container = self.open_file()
            stack.callback(lambda: self.container.close())
            self.begin()
            self.close = stack.pop_all().close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except InterruptedReadError:
            raise KeyboardInterrupt from None
        except av.FFmpegError as error:
            cause = "damaged, cut short or not a recording"
            if self.live:
                cause = "damaged, or not a format that can be read as it arrives, such as WebM"
            raise InputError(f"{self.name}: {cause} ({error.strerror})") from None
        except OSError as error:
            raise InputError(f"{self.name}: cannot be read ({error.strerror or error})") from None

    def open_file(self) -> InputContainer:
        self.file.seek(0)
        header = wav.read_header(self.file.read)
        self.file.seek(0, os.SEEK_END)
        if not (size := self.file.tell()):
            raise InputError(f"{self.name}: is empty")
        if header and header.data_size:
            self.cut_short = size < header.size + header.data_size
        self.file.seek(0)
        if header:  # searching its samples for a hidden codec would take longer than reading them
            return open_container(self.file, "wav", max_probe_packets="1", max_size=str(WAV_PACKET))
        return open_container(self.file)

    def begin(self) -> None:
        container = self.container
        found = {"audio": chosen(container.streams.audio), "video": chosen(container.streams.video)}
        self.tracks: dict[str, Any] = {kind: track for kind, track in found.items() if track}
        if not self.tracks:
            raise InputError(f"{self.name}: has neither picture nor sound that can be decoded")
        self.streams = [kind for kind in self.tracks if self.only in (None, kind)]
        if not self.streams:
            raise InputError(f"{self.name}: has no {self.only}")
        self.format = container.format.name.split(",")[0]
        is_stated = self.format in STATES_LENGTH and not self.live
        self.promised = (container.duration or 0) / av.time_base if is_stated else 0
        origin = None if container.start_time is None else container.start_time / av.time_base
        is_broadcast = Flags.ts_discont in Flags(container.format.flags)
        self.timeline = Timeline(origin, LONGEST_BROADCAST_GAP if is_broadcast else LONGEST_GAP)
        self.queues: dict[str, deque[av.Packet]] = {kind: deque() for kind in self.streams}
        self.ticks = [float(stream.time_base or 0) for stream in container.streams]  # seconds
        self.packets = self.demuxed()

    def demuxed(self) -> Iterator[tuple[str, av.Packet]]:
        kinds = {track.index: kind for kind, track in self.tracks.items()}
        end = 0.0  # by the file's own clock, over all of its streams
        # PyAV may raise IndexError after the last packet, if a stream was added on the way.
        with self.explained(), suppress(IndexError):
            for packet in self.container.demux():
                tick = self.ticks[packet.stream_index]
                if packet.pts is not None:
                    end = max(end, (packet.pts + (packet.duration or 0)) * tick)
                if packet.size and packet.stream_index in kinds:
                    self.timeline.place(packet, tick)
                    yield kinds[packet.stream_index], packet
        missing = self.promised - max(end, self.timeline.end)
        if missing > max(0.25, 0.02 * self.promised):
            raise InputError(f"{self.name}: cut short, after {end:.1f} s of {self.promised:.1f} s")
        self.cut_short |= "video" not in self.tracks and missing > LENGTH_TOLERANCE

    def seconds(self) -> float:
        """The length of a file that is yet to be read. It decodes nothing."""
        if self.promised and (self.timeline.origin or 0) < 1:  # some count a late start in it
            return self.promised
        deque(self.packets, maxlen=0)
        seconds = self.timeline.end
        self.container.close()
        with self.explained():
            self.container = self.open_file()
        self.begin()
        return seconds

    def timed(self, kind: str) -> Iterator[tuple[float | None, Any]]:
        """One stream's frames with their times. While it is missing, times that have gone by."""
        codec, queue = self.tracks[kind].codec_context, self.queues[kind]
        codec.thread_count, codec.options = 1, {"max_pixels": str(MOST_PIXELS)}
        if kind == "video" and min(codec.width, codec.height) >= FINE_SIDE:
            codec.options |= {"skip_loop_filter": "noref"}  # in frames that no other depends on
        # A fragment of an MP4 holds seconds of one stream, and then of the other.
        patience = LIVE_PATIENCE if self.live and self.format != "mov" else PATIENCE
        while queue or self.read_packet():
            if queue:
                yield from self.decoded(kind, queue.popleft())
            else:
                yield self.timeline.end - patience, None
        yield from self.decoded(kind, None)

    def read_packet(self) -> bool:
        for kind, packet in self.packets:
            if kind in self.queues:
                self.queues[kind].append(packet)
                return True
        return False

    def decoded(self, kind: str, packet: av.Packet | None) -> Iterator[tuple[float | None, Any]]:
        track = self.tracks[kind]
        try:
            frames = track.codec_context.decode(packet)
        except av.FFmpegError:  # a player skips what it cannot decode
            self.damaged, frames = True, []
        for frame in frames:
            yield self.time_of(frame, track), frame

    def time_of(self, frame: Any, track: Any) -> float | None:
        stamp, delay = frame.pts, 0.0
        if self.format == "avi" and track.type == "video":
            # It stores only when frames are decoded, and they come out so many frames later.
            stamp, delay = frame.dts, track.codec_context.reorder_depth * period_of(track)
        if stamp is None or self.format in UNTIMED:
            return None
        return stamp * self.ticks[track.index] - delay - (self.timeline.origin or 0)

    def sound(self) -> Iterator[np.ndarray]:
        """Pieces of mono int16 at 16 kHz, from the moment that the recording starts."""
        with self.explained():
            yield from sound.samples(self.timed("audio"), self.name)

    def whole_sound(self) -> np.ndarray:
        return np.concatenate([sound.SILENCE[:0], *self.sound()])

    def pictures(self) -> Iterator[np.ndarray | None]:
        """Upright grey frames [height, width] at 25 a second; None while there is sound alone."""
        from protocat.media import picture  # sound has no need of OpenCV

        track, count = self.tracks["video"], 0
        bits = max(track.format.padded_bits_per_pixel if track.format else 0, DEEPEST_PIXEL)
        if track.width * track.height > (most := MOST_PIXELS * DEEPEST_PIXEL // bits):
            raise InputError(
                f"{self.name}: its picture is {track.width} x {track.height}, and the limit is "
                f"{most / 1e6:.1f} million pixels; scale it down, or use `--only audio`"
            )
        frames = picture.steady_rate(self.timed("video"), period_of(track))
        with self.explained():
            for shown in picture.as_shown(frames, float(track.sample_aspect_ratio or 1)):
                count += 1
                yield shown
        if "audio" in self.streams and self.timeline.end > count / FRAME_RATE + SOUND_OVERHANG:
            yield from [None] * (math.ceil(self.timeline.end * FRAME_RATE) - count)


def period_of(video: av.VideoStream) -> float:
    return 1 / float(video.guessed_rate or FRAME_RATE)


def whole_sound(source: Source) -> np.ndarray:
    with Decoder(source, "audio", live=False) as decoder:
        return decoder.whole_sound()


def frames(source: Source) -> Iterator[np.ndarray | None]:
    with Decoder(source, "video") as decoder:
        yield from decoder.pictures()

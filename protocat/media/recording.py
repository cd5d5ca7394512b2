"""A recording as the model sees it. Shards, enrolment and spotting all read through here."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from protocat.config import CROP_SIZE, FRAME_RATE, SAMPLES_PER_FRAME
from protocat.errors import InputError
from protocat.media.clip import Clip, cut
from protocat.media.decode import Decoder
from protocat.media.gaps import Gaps
from protocat.media.source import Source

LONGEST_SECONDS = 600  # for reading a recording whole
FILE_BLOCK = 4 * FRAME_RATE  # frames that are gathered where nobody is waiting for them
LONGEST_BRIDGE = 4  # frames without a face for which its last crop stands in
SILENT_TRACK = "the sound track is silent"


@dataclass(frozen=True)
class Crop:
    width: float = 1.2  # in eye spans
    landmarks: str | None = "mesh"


@dataclass(frozen=True)
class Block(Clip):
    """`seen` says for each frame whether the face was there. If not, the crop is black."""

    seen: np.ndarray

    @property
    def heard(self) -> np.ndarray:
        """For each frame, whether there is any sound. A gap and a muted microphone give none."""
        if self.audio is None:
            return np.zeros(self.frames, bool)
        return np.asarray(self.audio.reshape(-1, SAMPLES_PER_FRAME).any(axis=1))

    def part(self, first: int, frames: int) -> "Block":
        clip = self.window(first, frames)
        return Block(
            clip.video, clip.audio, self.seen.take(range(first, first + frames), mode="clip")
        )


class Feed:
    """Blocks that all have these `streams`, to be read once, with notes on what they lack."""

    def __init__(self, name: str, streams: list[str], source: Iterable[Block]) -> None:
        self.name, self.streams, self.source = name, streams, source
        self.frames = 0  # so far
        self.faceless, self.soundless = Gaps(), Gaps()

    @property
    def notes(self) -> list[str]:
        """On what has been read so far."""
        notes = []
        if "video" in self.streams and self.faceless:
            notes.append(f"no face {self.faceless}")
        if len(self.streams) == 2 and self.soundless.frames == self.frames > 0:
            notes.append(SILENT_TRACK)
        elif len(self.streams) == 2 and self.soundless:
            notes.append(f"no sound {self.soundless}")
        return notes

    def blocks(self) -> Iterator[Block]:
        for block in self.source:
            self.faceless.add(~block.seen, self.frames)
            self.soundless.add(~block.heard, self.frames)
            self.frames += block.frames
            yield block


class Recording(Feed):
    """The streams of one source, to be read once. `only` restricts it to "audio" or "video".

    A pipe is read as it arrives if `live`, and otherwise to its end first.
    """

    def __init__(
        self, source: Source, crop: Crop, only: str | None = None, live: bool = True
    ) -> None:
        self.decoder, self.crop, self.most_faces = Decoder(source, only, live), crop, 0
        super().__init__(self.decoder.name, self.decoder.streams, ())

    @property
    def flaw(self) -> str | None:
        if self.decoder.cut_short:
            return f"the file is cut short: used the {self.decoder.timeline.end:.2f} s that remain"
        if self.decoder.damaged:
            return "the file is damaged: skipped what could not be decoded"
        return None

    @property
    def notes(self) -> list[str]:
        notes = [self.flaw] if self.flaw else []
        if self.most_faces > 1:
            notes.append(f"{self.most_faces} faces: followed the one whose lips move most")
        return notes + super().notes

    def blocks(self) -> Iterator[Block]:
        """Consecutive pieces, the sound in step with the picture. A pipe's come without delay."""
        with self.decoder:
            pieces = self.with_picture() if "video" in self.streams else self.sound_alone()
            self.source = pieces if self.decoder.live else gathered(pieces)
            yield from super().blocks()
        if not self.frames:
            cause = "damaged: nothing can be decoded" if self.decoder.damaged else "is empty"
            raise InputError(f"{self.name}: {cause}")
        if "video" in self.streams and self.faceless.frames == self.frames:
            raise InputError(f"{self.name}: no face found; `--only audio` uses the sound alone")

    def sound_alone(self) -> Iterator[Block]:
        sound = SoundBuffer(self.decoder.sound())
        while ready := sound.fill(1 if self.decoder.live else FILE_BLOCK):
            frames = max(ready // SAMPLES_PER_FRAME, 1)
            yield Block(None, sound.take(frames), np.zeros(frames, bool))

    def with_picture(self) -> Iterator[Block]:
        from protocat.media.faces import landmarker  # sound has no need of OpenCV
        from protocat.media.mouth import MouthTracker

        sound = SoundBuffer(self.decoder.sound()) if "audio" in self.streams else None
        tracker = MouthTracker(landmarker(self.crop.landmarks), self.crop.width)
        for video, seen in bridged(tracker.crops(self.decoder.pictures())):
            self.most_faces = tracker.most_faces
            yield Block(video, sound.take(len(video)) if sound else None, seen)

    def whole(self) -> Block:
        # Sound is decoded so fast that its length need not be known beforehand.
        if "video" in self.streams and not self.decoder.live:
            self.refuse_long(self.decoder.seconds())
        blocks = []
        for block in self.blocks():
            self.refuse_long(self.frames / FRAME_RATE)
            blocks.append(block)
        return joined(blocks)

    def refuse_long(self, seconds: float) -> None:
        if seconds > LONGEST_SECONDS:
            self.decoder.close()
            raise InputError(
                f"{self.name}: lasts more than the limit of {LONGEST_SECONDS} s: trim it, or use "
                "`protocat spot`"
            )

    def on_disk(self, folder: Path | None) -> Block:
        """The whole, of any length, mapped from files in `folder` that vanish with the clip."""
        with ExitStack() as stack:
            files = {name: stack.enter_context(TemporaryFile(dir=folder)) for name in self.streams}
            seen = []
            for block in self.blocks():
                seen.append(block.seen)
                for name, values in block.streams.items():
                    values.tofile(files[name])
            video = np.memmap(files["video"], np.uint8, "r") if "video" in files else None
            audio = np.memmap(files["audio"], np.int16, "r") if "audio" in files else None
        crops = None if video is None else video.reshape(-1, CROP_SIZE, CROP_SIZE)
        return Block(crops, audio, np.concatenate(seen))


class SoundBuffer:
    """Deals out sound by the frame, whatever the pieces in which it comes."""

    def __init__(self, pieces: Iterator[np.ndarray]) -> None:
        self.pieces, self.pending = pieces, np.zeros(0, np.int16)

    def fill(self, frames: int) -> int:
        """Wait for so many frames, or for the end. Returns how many samples there are."""
        held, count = [self.pending], len(self.pending)
        while count < frames * SAMPLES_PER_FRAME and (more := next(self.pieces, None)) is not None:
            held.append(more)
            count += len(more)
        self.pending = np.concatenate(held) if len(held) > 1 else self.pending
        return count

    def take(self, frames: int) -> np.ndarray:
        """After the end comes silence."""
        self.fill(frames)
        length = frames * SAMPLES_PER_FRAME
        taken, self.pending = cut(self.pending, 0, length), self.pending[length:]
        return taken


def bridged(
    crops: Iterable[tuple[np.ndarray, np.ndarray]],
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Hold the mouth still while it is lost for a moment, as to a flash or a passing hand."""
    last, credit = None, 0
    for video, seen in crops:
        for index in range(len(video)):
            if seen[index]:
                last, credit = video[index], LONGEST_BRIDGE
            elif credit:
                video[index], seen[index], credit = last, True, credit - 1
        yield video, seen


def gathered(blocks: Iterable[Block]) -> Iterator[Block]:
    held: list[Block] = []
    frames = 0
    for block in blocks:
        held.append(block)
        frames += block.frames
        if frames >= FILE_BLOCK:
            yield joined(held)
            held, frames = [], 0
    if held:
        yield joined(held)


def joined(blocks: Sequence[Block]) -> Block:
    whole = {n: np.concatenate([block.streams[n] for block in blocks]) for n in blocks[0].streams}
    return Block(whole.get("video"), whole.get("audio"), np.concatenate([b.seen for b in blocks]))

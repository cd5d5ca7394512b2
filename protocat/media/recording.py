"""A recording as the model sees it. Shards, enrolment and spotting all read through here."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from protocat.config import CROP_SIZE, FRAME_RATE, SAMPLES_PER_FRAME
from protocat.errors import InputError
from protocat.media import decode
from protocat.media.clip import Clip, cut
from protocat.media.faces import landmarker
from protocat.media.mouth import BLOCK, MouthTracker

LONGEST_SECONDS = 600  # for reading a recording whole


@dataclass(frozen=True)
class Crop:
    width: float = 1.2  # in eye spans
    landmarks: str | None = None


class Recording:
    """The streams of one file. `only` restricts it to "audio" or "video"."""

    def __init__(self, path: Path, crop: Crop, only: str | None = None) -> None:
        self.path, self.crop, self.source = path, crop, decode.probe(path)
        present = {"audio": self.source.has_sound, "video": self.source.picture is not None}
        self.streams = [name for name in present if present[name] and only in (None, name)]
        if not self.streams:
            raise InputError(f"{path}: has no {only}")
        self.muted, self.most_faces = False, 0
        self.seen = np.zeros(0, bool)  # for each frame so far, whether the face was there

    @property
    def notes(self) -> list[str]:
        """On what has been read so far."""
        notes = []
        if self.source.cut_short:
            notes.append(f"the file is cut short: used the {self.source.seconds:.2f} s that remain")
        if self.most_faces > 1:
            notes.append(f"{self.most_faces} faces: followed the one whose lips move most")
        if self.muted:
            notes.append("the sound track is silent")
        return notes

    def mute(self) -> None:
        """Give up a sound track that has turned out to be silent."""
        if "video" not in self.streams:
            raise InputError(f"{self.path}: is silent")
        self.streams, self.muted = ["video"], True

    def blocks(self) -> Iterator[Clip]:
        """Consecutive pieces of a few seconds, the sound in step with the picture."""
        sound = decode.sound(self.path) if "audio" in self.streams else iter(())
        pending = np.zeros(0, np.int16)

        def take(frames: int) -> np.ndarray:
            nonlocal pending
            samples = frames * SAMPLES_PER_FRAME
            while len(pending) < samples and (more := next(sound, None)) is not None:
                pending = np.concatenate([pending, more])
            taken, pending = pending[:samples], pending[samples:]
            return taken

        if "video" not in self.streams:
            while len(audio := take(BLOCK)):
                yield Clip(None, cut(audio, 0, len(audio) + -len(audio) % SAMPLES_PER_FRAME))
            return
        for video in self.mouths():
            audio = cut(take(len(video)), 0, len(video) * SAMPLES_PER_FRAME)
            yield Clip(video, audio if "audio" in self.streams else None)

    def mouths(self) -> Iterator[np.ndarray]:
        tracker = MouthTracker(landmarker(self.crop.landmarks), self.crop.width)
        for video, seen in tracker.crops(decode.frames(self.source)):
            self.seen, self.most_faces = np.concatenate([self.seen, seen]), tracker.most_faces
            yield video
        if not self.seen.any():
            raise InputError(f"{self.path}: no face found; `--only audio` uses the sound alone")

    def whole(self) -> Clip:
        if self.source.seconds > LONGEST_SECONDS:
            raise InputError(
                f"{self.path}: lasts {self.source.seconds:.0f} s, and the limit is "
                f"{LONGEST_SECONDS} s: trim it, or use `protocat spot`"
            )
        if not (blocks := list(self.blocks())):
            raise InputError(f"{self.path}: is empty")
        return joined(blocks)

    def on_disk(self, folder: Path | None) -> Clip:
        """The whole, of any length, mapped from files in `folder` that vanish with the clip."""
        with ExitStack() as stack:
            files = {name: stack.enter_context(TemporaryFile(dir=folder)) for name in self.streams}
            for block in self.blocks():
                for name, values in block.streams.items():
                    values.tofile(files[name])
            if not all(file.tell() for file in files.values()):
                raise InputError(f"{self.path}: is empty")
            video = np.memmap(files["video"], np.uint8, "r") if "video" in files else None
            audio = np.memmap(files["audio"], np.int16, "r") if "audio" in files else None
        return Clip(None if video is None else video.reshape(-1, CROP_SIZE, CROP_SIZE), audio)

    def require_face(self, first: int, frames: int) -> None:
        if not self.seen[max(first, 0) : first + frames].all():
            raise InputError(
                f"{self.path}: no face at {(first + frames / 2) / FRAME_RATE:.2f} s; "
                "`--only audio` uses the sound alone"
            )


def joined(clips: list[Clip]) -> Clip:
    whole = {n: np.concatenate([clip.streams[n] for clip in clips]) for n in clips[0].streams}
    return Clip(whole.get("video"), whole.get("audio"))

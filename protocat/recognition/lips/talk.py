"""The talk that lips are learnt from: reading it, and keeping it so that more can be added."""

import hashlib
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from protocat.config import FRAME_RATE
from protocat.encoders.lips import mouths
from protocat.errors import InputError
from protocat.media.clip import Clip
from protocat.media.locate import runs, speech
from protocat.media.recording import Block, Crop, Recording
from protocat.media.source import Source, name_of
from protocat.recognition import archives
from protocat.recognition.excerpts import checked

FORMAT = 1
STRETCH, SHORTEST_STRETCH = 3 * FRAME_RATE, FRAME_RATE // 2


@dataclass(frozen=True)
class Talk:
    """One recording. A frame that is black, for want of a face or by choice, teaches nothing."""

    name: str
    id: str  # from its content as it was given
    video: Tensor  # uint8 [frames, 44, 44]
    audio: np.ndarray  # int16 [samples]

    @property
    def seen(self) -> np.ndarray:
        return self.video.flatten(1).any(dim=1).bool().numpy()

    @cached_property
    def voiced(self) -> np.ndarray:
        voiced = np.zeros(len(self.video), bool)
        for found in speech(self.audio):
            voiced[max(int(found.start * FRAME_RATE) - 1, 0) : int(found.end * FRAME_RATE) + 2] = 1
        return voiced

    def stretches(self) -> list[np.ndarray]:
        """The frames that show a face, in runs of about three seconds."""
        seen = [run for run in runs(np.flatnonzero(self.seen)) if len(run) >= SHORTEST_STRETCH]
        return [s for run in seen for s in np.array_split(run, max(round(len(run) / STRETCH), 1))]


def speech_seconds(talks: Iterable[Talk]) -> float:
    return sum(int((talk.voiced & talk.seen).sum()) for talk in talks) / FRAME_RATE


def require_both(name: str, streams: Iterable[str]) -> None:
    for stream, what in (("video", "picture"), ("audio", "sound")):
        if stream not in streams:
            raise InputError(f"{name}: has no {what}; lips are learnt from video with its sound")


def seconds_of(source: Source | Clip, crop: Crop) -> float:
    """Found without cropping, so that a fault in the last file is not met minutes later."""
    if isinstance(source, Clip):
        require_both(name_of(source), source.streams)
        return source.frames / FRAME_RATE
    with Recording(source, crop, live=False).decoder as decoder:
        require_both(decoder.name, decoder.streams)
        return decoder.seconds()


def read(
    source: Source | Clip, crop: Crop, advance: Callable[[int], None]
) -> tuple[Talk, list[str]]:
    """With notes. `advance` is told of each further number of frames."""
    name, video, audio = name_of(source), [], []
    recording = None if isinstance(source, Clip) else Recording(source, crop, live=False)
    blocks: Iterable[Block] = recording.blocks() if recording else [checked(source, None, name)]  # type: ignore[arg-type]
    try:
        for block in blocks:
            video.append(mouths(block.streams["video"]))
            audio.append(block.streams["audio"])
            advance(block.frames)
    except InputError:
        if recording and recording.faceless.frames == recording.frames > 0:
            raise InputError(f"{name}: no face found, so it cannot teach lips") from None
        raise
    sound = np.concatenate(audio)
    id = hashlib.sha256(sound.tobytes() + str(torch.cat(video).sum()).encode()).hexdigest()[:16]
    notes = [f"{name}: {note}" for note in recording.notes] if recording else []
    return Talk(name, id, torch.cat(video), sound), notes


def stored(path: Path) -> list[Talk]:
    if not path.exists():
        return []
    about, arrays = archives.read(path, FORMAT, "delete it, and give the talk again")
    return [
        Talk(name, id, torch.from_numpy(arrays[f"{id}/video"]), arrays[f"{id}/audio"])
        for id, name in json.loads(about).items()
    ]


def store(path: Path, talks: list[Talk]) -> None:
    arrays = {f"{talk.id}/video": talk.video.numpy() for talk in talks}
    arrays |= {f"{talk.id}/audio": talk.audio for talk in talks}
    archives.write(path, FORMAT, json.dumps({talk.id: talk.name for talk in talks}), arrays)

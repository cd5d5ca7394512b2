"""Reading lips that have been learnt, alone or with the sound.

The lips predict the sound encoder's steps. So a take of sound alone is a template for them as it
stands, and the sound's own method compares both. The two streams' logits are then averaged, with
more weight on the sound the clearer it is, and on the lips the better they were learnt.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from protocat.config import FRAME_RATE, SAMPLE_RATE, STREAMS, EncoderConfig
from protocat.encoders import Encoder, for_inference
from protocat.encoders.lips import mouths
from protocat.media import locate
from protocat.media.clip import Clip
from protocat.methods.base import unit
from protocat.methods.dtw import NO_MATCH
from protocat.recognition import archives
from protocat.recognition.bundle import Embedded, LoadedModel, stacked
from protocat.recognition.lips.portraits import OTHER_FACE, SAME_FACE, portrait
from protocat.recognition.phrases import Heard

FORMAT = 1
ENCODER = EncoderConfig(model="lips")
LEVEL_HOP = 160  # samples, short enough to reach into the gaps of fluent speech
# The sound's weight by its contrast in decibels. That of the lips is their agreement, squared.
CONTRASTS, SOUND_WEIGHTS = (6, 11, 18, 30), (0.04, 0.18, 0.5, 1.3)
NOISY = 22  # decibels of contrast, below which the lips tell better when someone speaks
SPEAKING = 0.15  # a step's weight
LONGEST_PIECE = 60 * FRAME_RATE  # frames that are encoded at once


@dataclass(frozen=True)
class Learnt:
    teacher: str  # the checksum of the sound's weights
    talk: str  # which recordings it was
    agreement: float  # with the sound, on talk that was held out
    scale: float  # and `shift` make the logits of wrong words spread as the sound's do
    shift: float
    accuracy: float
    more_would_help: bool


def write(path: Path, learnt: Learnt, network: nn.Module, portraits: Tensor) -> None:
    arrays = {name: values.cpu().numpy() for name, values in network.state_dict().items()}
    arrays["portraits"] = portraits.half().numpy()
    archives.write(path, FORMAT, json.dumps(asdict(learnt)), arrays)


def network_of(encoder: Encoder, dim: int) -> nn.Sequential:
    return nn.Sequential(encoder, nn.Linear(encoder.dim, dim))


def contrast(audio: np.ndarray, speech: locate.Utterance | None = None) -> float:
    """Decibels from the quiet moments to the loud ones of the speech, which noise brings close."""
    levels = spoken = locate.loudness(audio, LEVEL_HOP)
    if speech:
        start, end = (int(t * SAMPLE_RATE / LEVEL_HOP) for t in (speech.start, speech.end))
        spoken = levels[start:end]
    quiet, loud = np.quantile(levels, 0.1), np.quantile(spoken, 0.95)
    return float(20 * np.log10((loud + 1) / (quiet + 1)))


def blend(sound: Tensor, lips: Tensor, share: float) -> Tensor:
    """Steps [..., dim] between the two, with this share of the sound."""
    both = [torch.cat([unit(x[..., :-1]), x[..., -1:]], dim=-1) for x in (lips, sound)]
    return both[0].lerp(both[1], share)


class LipReader:
    def __init__(self, path: Path) -> None:
        about, self.arrays = archives.read(
            path, FORMAT, "delete it, and run `protocat learn-lips MODEL` to learn them again"
        )
        self.learnt = Learnt(**json.loads(about))
        self.id = archives.content_hash(about, {})
        self.portraits = torch.from_numpy(self.arrays.pop("portraits")).float()

    @cached_property
    def network(self) -> nn.Module:
        network = network_of(Encoder("video", ENCODER, 0), len(self.arrays["1.bias"]))
        network.load_state_dict({n: torch.from_numpy(x) for n, x in self.arrays.items()})
        return for_inference(network)

    def model(self, sound: Any, modality: str) -> "LipModel":
        return LipModel(self, sound, modality)

    @torch.no_grad()
    def steps(self, video: Tensor) -> Tensor:
        """uint8 [frames, 44, 44] -> [frames, dim]. Where the face is lost, it holds still."""
        if len(seen := video.flatten(1).any(dim=1).nonzero()[:, 0]):
            following = torch.searchsorted(seen, torch.arange(len(video)))
            video = video[seen[following.clamp_max(len(seen) - 1)]]
        return torch.cat([self.network(piece[None])[0] for piece in video.split(LONGEST_PIECE)])

    def likeness(self, crops: np.ndarray) -> float:
        """Of the face in these crops to the one that was learnt."""
        seen = crops[crops.any(axis=(1, 2))]
        return float((self.portraits @ portrait(mouths(seen))).max()) if len(seen) else 0.0

    def fits(self, clip: Clip) -> bool:
        """A doubtful face is read only where there is no sound to go by."""
        if clip.video is None:
            return False
        return self.likeness(clip.video) >= (OTHER_FACE if clip.audio is None else SAME_FACE)

    def sound_share(self, clip: Clip) -> float:
        if not self.fits(clip):
            return 1.0
        if clip.audio is None:
            return 0.0
        weight = np.interp(contrast(clip.audio), CONTRASTS, SOUND_WEIGHTS)
        return float(weight / (weight + self.learnt.agreement**2))

    def utterances(self, clip: Clip) -> list[locate.Utterance]:
        """By the voice where that is clear, and otherwise by the lips."""
        heard = [] if clip.audio is None else locate.speech(clip.audio)
        voice = locate.strongest(heard)
        if clip.video is None or (voice and contrast(clip.streams["audio"], voice) >= NOISY):
            return heard
        if not self.fits(replace(clip, audio=clip.audio if heard else None)):
            return locate.utterances(clip)
        weights = self.steps(mouths(clip.video))[:, -1].sigmoid().numpy()
        speaking = np.flatnonzero((weights >= SPEAKING) & clip.video.any(axis=(1, 2)))
        found = [
            locate.Utterance(run[0] / FRAME_RATE, (run[-1] + 1) / FRAME_RATE, weights[run].sum())
            for run in map(
                np.ndarray.tolist, locate.runs(speaking, locate.LONGEST_PAUSE * FRAME_RATE)
            )
            if len(run) > 2
        ]
        return found or heard


class LipModel:
    """Stands where a `LoadedModel` does, for the lips alone or for both streams."""

    def __init__(self, reader: LipReader, sound: LoadedModel, modality: str) -> None:
        self.reader, self.sound = reader, sound
        self.streams, self.calibration = STREAMS[modality], sound.calibration

    def lips(self, heard: Heard) -> Tensor:
        return heard.taken(self.reader.steps(mouths(heard.clip.streams["video"]))[None])

    def embed(self, clips: Sequence[Clip | Heard]) -> Embedded:
        """Beside the streams, "share" [clips, 1, 1] is how much the sound counts."""
        heard = [clip if isinstance(clip, Heard) else Heard(clip) for clip in clips]
        shares = [self.reader.sound_share(h.clip.only(self.streams)) for h in heard]
        embedded = stacked([{"video": self.lips(h)} for h in heard])
        embedded["share"] = torch.tensor(shares).view(-1, 1, 1)
        return embedded | (self.sound.embed(heard) if "audio" in self.streams else {})

    def templates(self, heard: Heard) -> dict[str, Tensor]:
        """For every modality that a take can serve. The lips' is from its sound and its picture."""
        if heard.clip.audio is None:
            return {"video/video": self.lips(heard)}
        lips = sound = self.sound.embed([heard])["audio"].cpu()
        if (share := self.reader.sound_share(heard.clip)) < 1:
            lips = blend(sound, self.lips(heard), min(share, 0.5))
        templates = {"audio/audio": sound, "video/video": lips}
        return templates | {"audio-visual/audio": sound, "audio-visual/video": lips}

    def logits(self, query: Embedded, support: Embedded, labels: Tensor) -> Tensor:
        """A take that stands as a query has no share, and is judged by its sound if it has any."""

        def compared(stream: str) -> Tensor:
            return self.sound.logits({"audio": query[stream]}, {"audio": support[stream]}, labels)

        if "share" not in query and "audio" in self.streams:
            return compared("audio")
        lips = self.reader.learnt.scale * compared("video") + self.reader.learnt.shift
        if "share" not in query:
            return lips
        sound = compared("audio") if "audio" in self.streams else torch.full_like(lips, NO_MATCH)
        return lips.lerp(sound, query["share"][:, 0])

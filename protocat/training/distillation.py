"""Sound teaches the lips: a video encoder learns to predict a sound encoder, with no labels.

The teacher is one that time warping reads, so a step is a direction and a logit of its weight.
The lips learn that very step, and so can be compared with a voice. They also learn the principal
components of the teacher's front end, which hold detail that its back end drops.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from protocat.config import SAMPLES_PER_FRAME, Recipe
from protocat.devices import mixed_precision
from protocat.encoders import Encoder
from protocat.encoders.lips import agreement
from protocat.methods.base import unit
from protocat.methods.linear import Linear, linear
from protocat.training.trainer import Task

HEARD_FRAMES, CONTEXT_FRAMES = 60, 8  # that the teacher hears at once, and on each side of them
COMPONENTS, COMPONENT_FRAMES = 96, 10_000
WINDOW, BATCH, EPOCHS = 24, 16, 10
SPEED = 0.2  # the logarithm of the most by which a window is hurried or slowed
PAUSE_SHARE = 0.1  # of the attention that speech gets, so that resting lips are learnt too
TEMPERATURE, CONTRAST_WEIGHT, LOGIT_WEIGHT = 0.15, 0.5, 0.3
SILENT_LOGIT = -8.0


@torch.no_grad()
def listened(teacher: Encoder, audio: np.ndarray) -> Tensor:
    """int16 [samples] -> [frames, its front end's features and then its steps]."""
    sound = torch.from_numpy(audio).to(next(teacher.parameters()).device)
    frames, pieces = sound.view(-1, SAMPLES_PER_FRAME), []
    for first in range(0, len(frames), HEARD_FRAMES):
        start = max(first - CONTEXT_FRAMES, 0)
        heard = frames[start : first + HEARD_FRAMES + CONTEXT_FRAMES].view(1, -1)
        pieces.append(teacher.read_at("both")(heard)[0, first - start :][:HEARD_FRAMES])
    return torch.cat(pieces).half().cpu()


class Lessons(NamedTuple):
    """Frames of talk, end to end or in a batch of windows."""

    video: Tensor  # uint8 [..., side, side]
    steps: Tensor  # [..., dim], the teacher's
    components: Tensor  # [..., COMPONENTS]

    @classmethod
    def of(cls, video: Tensor, heard: Tensor, dim: int, is_speech: np.ndarray) -> "Lessons":
        """`heard` is from `listened`. Only frames of speech shape the components."""
        features, steps, speech = (
            heard[:, :-dim],
            heard[:, -dim:].float(),
            np.flatnonzero(is_speech),
        )
        steps[~is_speech, -1] = SILENT_LOGIT
        sample = features[speech[:: len(speech) // COMPONENT_FRAMES + 1]].float()
        variances, axes = torch.linalg.eigh(sample.T.cov())
        half_whitened = (axes / variances.clamp_min(1e-6) ** 0.25)[:, -COMPONENTS:]
        centre = sample.mean(dim=0)
        pieces = features.split(COMPONENT_FRAMES)
        return cls(video, steps, torch.cat([(x.float() - centre) @ half_whitened for x in pieces]))

    def at(self, frames: np.ndarray) -> "Lessons":
        return Lessons(*(values[torch.from_numpy(frames)] for values in self))


def recipe_for(frames: int) -> tuple[Recipe, int]:
    """With the windows in an epoch. Four times the talk is worth twice the training."""
    recipe = Recipe(
        epochs=EPOCHS,
        batch=BATCH,
        rate=7e-3,
        head_rate=7e-3,
        schedule="one-cycle",
        schedule_step="step",
        optimiser="adamw",
        weight_decay=0.05,
    )
    return recipe, BATCH * round(frames**0.5)


class Distillation(Task):
    title, section = "learning lips", "distillation"

    def __init__(
        self,
        encoder: Encoder,
        lessons: Lessons,
        training: list[np.ndarray],
        held_out: list[np.ndarray],
        items: int,
        seed: int,
        progress: Callable[[int], None] = lambda windows: None,
    ) -> None:
        """`training` and `held_out` are runs of consecutive frames. No other frame is shown."""
        super().__init__()
        self.lessons, self.held_out, self.items, self.seed = lessons, held_out, items, seed
        self.dim, self.progress, self.drawn = lessons.steps.shape[-1], progress, 0
        self.encoders, self.head = encoder, Linear(encoder.dim, self.dim + COMPONENTS)
        self.frames = np.concatenate(training)
        self.ends = np.repeat([run[[0, -1]] for run in training], list(map(len, training)), axis=0)
        is_speech = (lessons.steps[self.frames, -1] > SILENT_LOGIT).numpy()
        self.shares = np.cumsum(np.where(is_speech, 1, PAUSE_SHARE))

    def load(self, epoch: int, items: np.ndarray) -> tuple[Lessons, Tensor]:
        """Windows, and which of their frames are real: at a run's end the picture holds still."""
        self.drawn = max(self.drawn, epoch * self.items) + len(items)
        self.progress(self.drawn)
        places, speeds = np.random.default_rng([self.seed, epoch]).random((2, self.items))[:, items]
        middles = self.shares.searchsorted(places * self.shares[-1])
        offsets = np.exp(SPEED * (2 * speeds[:, None] - 1)) * (np.arange(WINDOW) - WINDOW // 2)
        wanted = self.frames[middles, None] + np.rint(offsets).astype(int)
        frames = wanted.clip(self.ends[middles, :1], self.ends[middles, 1:])
        return self.lessons.at(frames), torch.from_numpy(frames == wanted)

    def forward(self, batch: tuple[Lessons, Tensor]) -> Tensor:
        device = next(self.parameters()).device
        video, steps, components, is_real = (x.to(device) for x in (*batch[0], batch[1]))
        with mixed_precision(device):
            outputs = self.head(self.encoders(video)).float()[is_real]
        steps, components = steps[is_real], components[is_real]
        directions, logits, details = outputs.split([self.dim - 1, 1, COMPONENTS], dim=-1)
        cosines = linear(unit(directions), unit(steps[:, :-1]))
        # Each frame must be near its own sound, and nearer to it than to the batch's others.
        losses = 2 - cosines.diagonal() - F.cosine_similarity(details, components, dim=-1)
        losses = losses - CONTRAST_WEIGHT * (cosines / TEMPERATURE).log_softmax(dim=-1).diagonal()
        weights = steps[:, -1].sigmoid()
        weighing = F.binary_cross_entropy_with_logits(logits[:, 0], weights)
        return weights @ losses / weights.sum() + LOGIT_WEIGHT * weighing

    @torch.no_grad()
    def predicted(self, runs: Iterable[np.ndarray]) -> Tensor:
        """[frames, dim], for the runs end to end."""
        device = next(self.parameters()).device
        videos = (self.lessons.at(run).video[None].to(device) for run in runs)
        return torch.cat([self.head(self.encoders(v))[0, :, : self.dim] for v in videos]).cpu()

    def agreement_on(self, runs: list[np.ndarray]) -> float:
        return agreement(self.predicted(runs), self.lessons.steps[np.concatenate(runs)])

    def validate(self) -> dict[str, float]:
        return {"score": self.agreement_on(self.held_out)}

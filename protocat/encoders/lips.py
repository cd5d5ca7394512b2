"""A small network for one person's lips, which a CPU trains in a minute or two."""

from itertools import pairwise

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from protocat.config import INPUT_SIZE, EncoderConfig
from protocat.data.inputs import batch
from protocat.data.pictures import downscaled, levelled, varied_framing, varied_light
from protocat.encoders.base import Frontend
from protocat.encoders.resnet import ConvNorm

SIDE = INPUT_SIZE // 2  # of the pictures, below which nothing is lost
MOUTH = (..., slice(8, 40), slice(6, 38))  # from the nostrils to the chin
MOUTH_SIDE = 24
CHANNELS, WIDTH, BLOCKS, KERNEL, DROPOUT = (32, 64, 96), 256, 4, 5, 0.1
MOTION_GAIN = 3.0
SHIFTS = (0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)


def mouths(crops: np.ndarray) -> Tensor:
    """uint8 [frames, 96, 96] -> [frames, 44, 44], which `LipFrontend` takes just as well."""
    pieces = batch("video", [crops])[0].split(100)
    return torch.cat([downscaled(piece.float(), 2).round().byte() for piece in pieces])


def agreement(predicted: Tensor, steps: Tensor) -> float:
    """The cosine of [frames, dim] with the teacher's steps, by the weights of those."""
    weights = steps[:, -1].sigmoid()
    cosines = F.cosine_similarity(predicted[:, :-1], steps[:, :-1], dim=-1)
    return float(weights @ cosines / weights.sum())


class LipFrontend(Frontend):
    """Strided convolutions on each frame and its changes, then residual ones over time.

    With `averaged`, a trained one gives the mean over five framings, a pixel apart.
    """

    def __init__(self, config: EncoderConfig, frames: int, averaged: bool = False) -> None:
        super().__init__(*self.shape(config, frames))
        self.averaged = averaged
        self.pictures = nn.Sequential(ConvNorm(3, CHANNELS[0], (4, 4), 2, (1, 1)), nn.ReLU())
        for inputs, outputs in pairwise(CHANNELS):
            self.pictures.extend([ConvNorm(inputs, outputs, (3, 3), 2, (1, 1)), nn.ReLU()])
        features = CHANNELS[-1] * (MOUTH_SIDE >> len(CHANNELS)) ** 2
        self.projection = ConvNorm(features, WIDTH, (1, 1), 1, (0, 0))
        self.blocks = nn.ModuleList(
            ConvNorm(WIDTH, WIDTH, (1, KERNEL), 1, (0, KERNEL // 2)) for _ in range(BLOCKS)
        )
        self.dropout = nn.Dropout(DROPOUT)

    @classmethod
    def shape(cls, config: EncoderConfig, frames: int) -> tuple[int, int]:
        return frames, WIDTH

    def prepared(self, video: Tensor) -> Tensor:
        """[clips, frames, 44, 44] in 0..1 -> [clips, frames, 24, 24, 3]."""
        video = varied_framing(video[MOUTH]) if self.training else video[MOUTH]
        video = F.interpolate(video, MOUTH_SIDE, mode="bilinear")
        if self.training:
            video = varied_light(video)
        video = levelled(video[:, :, None])[:, :, 0]  # each frame by itself, so cuts change nothing
        changes = F.pad(MOTION_GAIN * video.diff(dim=1), (0, 0, 0, 0, 1, 1))
        return torch.stack([video, changes[:, :-1], changes[:, 1:]], dim=-1)

    def forward(self, video: Tensor) -> Tensor:
        """[clips, frames, side, side] -> [clips, frames, width]."""
        video = downscaled(video, video.shape[-1] // SIDE)
        if self.training or not self.averaged:
            return self.features(video)
        return torch.stack([self.features(video.roll(by, (-2, -1))) for by in SHIFTS]).mean(dim=0)

    def features(self, video: Tensor) -> Tensor:
        clips, frames = video.shape[:2]
        x = self.prepared(video).flatten(0, 1).permute(0, 3, 1, 2)
        x = self.pictures(x).permute(0, 2, 3, 1).reshape(clips, 1, frames, -1)
        x = self.projection(x.permute(0, 3, 1, 2)).relu()
        for block in self.blocks:
            x = x + block(self.dropout(x)).relu()
        return self.dropout(x)[:, :, 0].mT.float()

"""Convolutional front ends: a clip becomes a vector for each video frame."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from protocat.config import SAMPLE_RATE, EncoderConfig
from protocat.data.pictures import downscaled, levelled, varied_framing, varied_light
from protocat.encoders.base import Frontend
from protocat.encoders.resnet import ConvNorm, he_normal, stages


class ResNet(Frontend):
    def __init__(self, config: EncoderConfig, frames: int) -> None:
        super().__init__(*self.shape(config, frames))

    @classmethod
    def shape(cls, config: EncoderConfig, frames: int) -> tuple[int, int]:
        return frames, config.widths[-1]


class VideoFrontend(ResNet):
    """The paper's 5x7x7 stem runs as a 2-D convolution over five stacked frames: same, faster."""

    DEPTH = 5

    def __init__(self, config: EncoderConfig, frames: int) -> None:
        super().__init__(config, frames)
        self.downscale, self.level, self.augment = config.downscale, config.level, config.augment
        self.stem = ConvNorm(self.DEPTH, config.widths[0], (7, 7), 2, (3, 3))
        self.trunk = stages(config.widths, config.blocks, (3, 3))
        self.norm = nn.BatchNorm1d(self.width)
        if config.init == "he":
            self.stem.he_normal(self.DEPTH)
            he_normal(self.trunk)

    def prepared(self, video: Tensor) -> Tensor:
        """[clips, frames, height, width] in 0..1, as the stem takes it."""
        if self.augment and self.training:
            video = varied_light(varied_framing(video, self.downscale))
        else:
            video = downscaled(video, self.downscale)
        if self.level:
            video = levelled(video)
        return video

    def forward(self, video: Tensor) -> Tensor:
        """[clips, frames, height, width] -> [clips, frames, channels]."""
        video = self.prepared(video)
        padded = F.pad(video, (0, 0, 0, 0, self.DEPTH // 2, self.DEPTH // 2))
        stacked = padded.unfold(1, self.DEPTH, 1).contiguous().flatten(0, 1).permute(0, 3, 1, 2)
        # ReLU commutes with the maximum, and afterwards has a quarter of the work.
        x = F.max_pool2d(self.stem(stacked), 3, 2, 1).relu()
        return self.norm(self.trunk(x).mean(dim=(2, 3))).unflatten(0, video.shape[:2])


class LogMel(nn.Module):
    BANDS = 40

    def __init__(self) -> None:
        from torchaudio.transforms import MelSpectrogram

        super().__init__()
        self.mel = MelSpectrogram(SAMPLE_RATE, n_fft=400, hop_length=160, n_mels=self.BANDS)

    def forward(self, audio: Tensor) -> Tensor:
        """[clips, samples] -> [clips, bands, steps]."""
        with torch.autocast(audio.device.type, enabled=False):
            return (self.mel(audio) + 1e-3).log() / 4


class AudioFrontend(ResNet):
    POOL = 21

    def __init__(self, config: EncoderConfig, frames: int) -> None:
        super().__init__(config, frames)
        width = config.widths[0]
        self.bands: nn.Module
        if config.stem == "logmel":
            self.bands, self.stem = LogMel(), ConvNorm(LogMel.BANDS, width, (1, 5), 1, (0, 2))
        else:
            self.bands, self.stem = (
                nn.Unflatten(1, (1, -1)),
                ConvNorm(1, width, (1, 80), 4, (0, 38)),
            )
        self.activation = nn.PReLU(width)
        self.trunk = stages(config.widths, config.blocks, (1, 3))
        if config.init == "he":
            he_normal(self)

    def forward(self, audio: Tensor) -> Tensor:
        """[clips, samples] -> [clips, frames, channels]."""
        x = self.trunk(self.activation(self.stem(self.bands(audio)[:, :, None])))
        # The paper's fixed pool gives a step for each frame only at its own clip lengths.
        if (x.shape[-1] + 2) // self.POOL == self.steps:
            x = F.avg_pool2d(x, (1, self.POOL), padding=(0, 1))
        else:
            x = F.adaptive_avg_pool2d(x, (1, self.steps))
        return x[:, :, 0].transpose(1, 2)

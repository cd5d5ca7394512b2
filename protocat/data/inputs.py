"""From stored clips to what an encoder takes."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from protocat.config import CROP_SIZE, INPUT_SIZE

MARGIN = CROP_SIZE - INPUT_SIZE


def batch(stream: str, clips: Sequence[np.ndarray], augment: np.ndarray | None = None) -> Tensor:
    """Stack clips, still as integers, which are cheap to move to a device.

    Video is cut to [clips, frames, 88, 88]: centred, or else shifted and mirrored as
    `augment` [clips, 3] says with its numbers in 0..1. Audio is [clips, samples].
    """
    if stream == "audio":
        return torch.from_numpy(np.stack(clips))
    choices = np.full((len(clips), 3), 0.5) if augment is None else augment
    video = torch.empty(len(clips), len(clips[0]), INPUT_SIZE, INPUT_SIZE, dtype=torch.uint8)
    for out, clip, (down, across, mirror) in zip(video, clips, choices, strict=True):
        top, left = int(down * (MARGIN + 1)), int(across * (MARGIN + 1))
        window = torch.from_numpy(clip[:, top : top + INPUT_SIZE, left : left + INPUT_SIZE])
        out.copy_(window.flip(-1) if mirror > 0.5 else window)
    return video


def scaled(values: Tensor) -> Tensor:
    """The usual scaling: pixels to 0..1, and each clip's samples to unit variance."""
    if values.dtype == torch.uint8:
        return values.float().div_(255)
    if values.dtype == torch.int16:
        sound = values.float()
        sound -= sound.mean(dim=-1, keepdim=True)
        deviation = sound.norm(dim=-1, keepdim=True) / sound.shape[-1] ** 0.5
        return sound.div_(deviation.clamp_min(1e-6))
    return values.float()

"""Light and framing of clips of lips: taking their differences out, and training on them."""

import math
from functools import reduce

import torch
import torch.nn.functional as F
from torch import Tensor

LEAST_CONTRAST = 1e-3  # so that a flat clip stays flat
# The most by which a clip is varied, either way. Twice as much costs a small encoder dearly.
ZOOM, TURN, SHIFT = 0.04, math.radians(2), 0.01  # SHIFT is a share of the side
GAMMA, SIDE_LIGHT, NOISE = 0.3, 0.2, 0.1  # two logarithms, and a share of the clip's contrast


def levelled(video: Tensor) -> Tensor:
    """Floats [..., frames, height, width], with each clip at zero mean and unit variance."""
    centred = video - video.mean(dim=(-3, -2, -1), keepdim=True)
    contrast = centred.square().mean(dim=(-3, -2, -1), keepdim=True).sqrt()
    return centred / contrast.clamp_min(LEAST_CONTRAST)


def downscaled(pictures: Tensor, factor: int) -> Tensor:
    """`F.avg_pool2d` of [..., side, side], which on a CPU is far slower than these sums."""
    if factor == 1:
        return pictures
    side = pictures.shape[-1] // factor * factor
    rows = reduce(torch.add, (pictures[..., n:side:factor, :] for n in range(factor)))
    return reduce(torch.add, (rows[..., n:side:factor] for n in range(factor))) / factor**2


def reframed(
    pictures: Tensor, zoom: Tensor, turn: Tensor, shift: Tensor, side: int | None = None
) -> Tensor:
    """[n, channels, side, side], each moved by a `zoom` [n], a `turn` [n] and a `shift` [n, 2]."""
    side = side or pictures.shape[-1]
    cos, sin = turn.cos() / zoom, turn.sin() / zoom
    across, down = 2 * shift.T  # the grid's side is 2
    matrices = torch.stack([cos, -sin, across, sin, cos, down], dim=1).view(-1, 2, 3)
    with torch.autocast(pictures.device.type, enabled=False):
        grid = F.affine_grid(matrices, [*pictures.shape[:2], side, side], align_corners=False)
    return F.grid_sample(pictures, grid, padding_mode="border", align_corners=False)


def varied_framing(video: Tensor, downscale: int = 1) -> Tensor:
    """[clips, frames, side, side], `downscaled`, each clip at a random scale, tilt and place."""
    side = video.shape[-1] // downscale
    video = downscaled(video, math.ceil(downscale / 2))  # bilinear sampling does the last halving
    draws = 2 * torch.rand(len(video), 4, device=video.device) - 1
    return reframed(video, 1 + ZOOM * draws[:, 0], TURN * draws[:, 1], SHIFT * draws[:, 2:], side)


def varied_light(video: Tensor) -> Tensor:
    """[clips, frames, side, side] in 0..1, each clip with its own lamp, tone curve and noise."""
    gamma, across, down, noise = 2 * torch.rand(4, len(video), 1, 1, 1, device=video.device) - 1
    ramp = torch.linspace(-SIDE_LIGHT, SIDE_LIGHT, video.shape[-1], device=video.device)
    lit = (video * (across * ramp + down * ramp[:, None]).exp()) ** (GAMMA * gamma).exp()
    contrast = video.std(dim=(1, 2, 3), keepdim=True)
    return lit + NOISE * noise.relu() * contrast * torch.randn_like(lit)

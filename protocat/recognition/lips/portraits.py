"""Whether two clips show one mouth, by the lines of the face that light and speech leave alone."""

import torch
import torch.nn.functional as F
from torch import Tensor

from protocat.methods.base import unit

SAME_FACE = 0.85  # the likeness from which it is
OTHER_FACE = 0.7  # and below which it surely is not


def blurred(picture: Tensor, size: int) -> Tensor:
    return F.avg_pool2d(picture, size, 1, size // 2, count_include_pad=False)


def portrait(video: Tensor) -> Tensor:
    """uint8 [frames, 44, 44] -> a unit vector. The sides are left out, as the room shows there."""
    shades = (video.float().mean(dim=0, keepdim=True)[..., 6:-6] + 8).log()
    lines = blurred(shades, 3) - blurred(shades, 7)
    lines = lines / (blurred(lines.square(), 11) + 0.2 * lines.square().mean() + 1e-9).sqrt()
    return unit(lines.flatten() - lines.mean())


def linked(portraits: Tensor, known: Tensor) -> Tensor:
    """[n]: which of [n, d] a chain of likenesses joins to those `known` [n], as a head turns."""
    alike = portraits @ portraits.T >= SAME_FACE
    while not torch.equal(grown := known | alike[:, known].any(dim=1), known):
        known = grown
    return known

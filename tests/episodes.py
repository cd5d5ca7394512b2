"""Tiny methods and episodes, in float64."""

import torch

from protocat.methods import METHODS
from protocat.methods.base import Episodes, Sizes
from protocat.methods.build import build

BOTH = ("audio", "video")
SIZES = Sizes(base=6, frames=3, dim=8)


def randomised(module):
    """Also what starts at zero, so that every path carries a signal."""
    torch.manual_seed(0)
    for tensor in module.state_dict().values():
        tensor.add_(0.3 * torch.randn_like(tensor))
    return module.double().eval()


def method(name, streams=BOTH, sizes=SIZES, **options):
    torch.manual_seed(0)
    return randomised(build(METHODS[name].path, streams, sizes, **METHODS[name].options | options))


def episodes(count=2, ways=3, shots=2, queries=6, sizes=SIZES, seed=1, **more):
    generator = torch.Generator().manual_seed(seed)
    support, query = (
        torch.randn(count, clips, sizes.frames, sizes.dim, generator=generator, dtype=torch.float64)
        for clips in (ways * shots, queries)
    )
    return Episodes(support, torch.arange(ways).repeat_interleave(shots), query, **more)


def batch(streams=BOTH, **options):
    return {stream: episodes(seed=seed, **options) for seed, stream in enumerate(streams)}

"""Tiny methods and episodes, in float64, and words as clusters of embeddings."""

import numpy as np
import torch

from protocat.data.embedding import Embeddings
from protocat.methods import METHODS
from protocat.methods.base import Episodes, Sizes
from protocat.methods.build import build
from protocat.training.metatraining import Part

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


def clusters(words, sizes, clips=12, noise=1.0):
    """A word has the same centre in every call, whatever the number of words."""
    shape = (2, sizes.frames, sizes.dim)
    centres = np.random.default_rng(0).normal(size=(words, *shape))
    labels = np.repeat(np.arange(words), clips)
    values = centres[labels] + noise * np.random.default_rng(words).normal(
        size=(len(labels), *shape)
    )
    streams = torch.from_numpy(values).float().unbind(1)
    return Part(labels, {s: Embeddings(x.contiguous()) for s, x in zip(BOTH, streams, strict=True)})

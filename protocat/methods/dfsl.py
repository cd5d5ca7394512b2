"""DFSL (Gidaris and Komodakis, 2018): a cosine classifier, with generated novel weights.

A new word's weights are the mean of its supports plus a blend of the base words' weights, chosen
by attention. Since all weights have unit length, base and novel logits share one scale.
"""

import torch
from torch import Tensor, nn

from protocat.methods.base import Episodes, Head, Sizes, products, unit


class DFSL(Head):
    role = "generalised"
    learns_base = True
    pairwise = True

    def __init__(self, sizes: Sizes, temperature: float = 1.0) -> None:
        super().__init__(sizes, temperature)
        dim = sizes.dim
        self.keys = nn.Parameter(torch.randn(sizes.base, dim) * (2 / dim) ** 0.5)
        self.query = nn.Linear(dim, dim)
        self.query.weight.data = torch.eye(dim) + 0.001 * torch.randn(dim, dim)
        nn.init.zeros_(self.query.bias)
        self.own_share = nn.Parameter(torch.ones(dim))
        self.borrowed_share = nn.Parameter(torch.ones(dim))
        self.sharpness = nn.Parameter(torch.tensor(10.0))
        self.scale = nn.Parameter(torch.tensor(10 / temperature))

    def prepare(self) -> Tensor:
        return unit(self.base)

    def generate(self, episodes: Episodes, base: Tensor) -> Tensor:
        """Novel weights [E, N, T, d]: the supports, plus the base weights that resemble them."""
        support = unit(episodes.support)
        scores = self.sharpness * unit(self.query(support)) @ unit(self.keys).T  # [E, S, T, B]
        if episodes.replaced is not None:
            hidden = scores.new_zeros(len(scores), len(base)).scatter(1, episodes.replaced, -1e9)
            scores = scores + hidden[:, None, None]
        borrowed = torch.einsum("estb,btd->estd", scores.softmax(dim=-1), base)
        return episodes.mean_by_word(self.own_share * support + self.borrowed_share * borrowed)

    def forward(self, episodes: Episodes, prepared: Tensor) -> Tensor:
        weights = episodes.join(prepared, unit(self.generate(episodes, prepared)))
        return self.scale * products(unit(episodes.query), weights)

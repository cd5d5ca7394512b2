"""MatchingNet (Vinyals et al., 2016): a query attends to every stored example by cosine."""

import torch
from torch import Tensor, nn

from protocat.methods.base import Episodes, Head, Sizes, products, unit


class MatchingNet(Head):
    pairwise = True

    def __init__(self, sizes: Sizes, temperature: float = 1.0) -> None:
        super().__init__(sizes, temperature)
        self.scale = nn.Parameter(torch.tensor(10 / temperature))

    def prepare(self) -> Tensor:
        return unit(self.base)

    def forward(self, episodes: Episodes, prepared: Tensor) -> Tensor:
        query = unit(episodes.query)
        examples = self.scale * products(query, unit(episodes.support))  # [E, Q, S]
        # A word's attention is divided by its number of examples, or K would outvote one mean.
        shares = episodes.membership / episodes.membership.sum(dim=1, keepdim=True)
        novel = (examples[:, :, None] + shares.log()).logsumexp(dim=-1)
        if episodes.role == "novel":
            return novel
        return torch.cat([self.scale * products(query, prepared), novel], dim=-1)

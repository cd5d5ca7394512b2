"""CASTLE (Ye et al., 2021): novel classifiers are synthesised from a learnt dictionary.

A new word's prototype attends to the other new words and to a dictionary of learnt vectors.
The result, at unit length, is its row in a linear classifier whose other rows are the base words'.
"""

import torch
from torch import Tensor, nn

from protocat.methods.attention import Attention, Folded, Projected
from protocat.methods.base import Episodes, Head, Sizes, TrainingSet, products, unit


class CASTLE(Head):
    role = "generalised"
    learns_base = True

    def __init__(self, sizes: Sizes, temperature: float = 1.0) -> None:
        super().__init__(sizes, temperature)
        self.dictionary = nn.Parameter(
            nn.init.kaiming_normal_(torch.empty(2 * sizes.base, sizes.dim))
        )
        self.attention = Attention(sizes.dim, dropout=0.1, norm=False)

    def start(self, training: TrainingSet) -> None:
        if training.classifier is None:  # an imported encoder may come without one
            super().start(training)
        else:
            self.base.data.copy_(training.classifier[:, None])

    def prepare(self) -> tuple[Folded, Tensor, Tensor]:
        folded = self.attention.fold()
        return folded, self.dictionary @ folded.value_output.T, unit(self.base)

    def synthesise(self, novel: Tensor, folded: Folded, dictionary_values: Tensor) -> Tensor:
        """Prototypes [E, N, T, d] attend to one another and to the dictionary."""

        def extended(rows: Tensor, entries: Tensor) -> Tensor:
            entries = entries[:, None].expand(len(rows), -1, self.sizes.frames, -1)
            return torch.cat([rows, entries], dim=1)

        queries, keys, values = folded.project(novel, novel)
        keys, values = extended(keys, self.dictionary), extended(values, dictionary_values)
        return self.attention(novel, Projected(queries, keys, values))

    def forward(self, episodes: Episodes, prepared: tuple[Folded, Tensor, Tensor]) -> Tensor:
        folded, dictionary_values, base = prepared
        novel = self.synthesise(episodes.prototypes, folded, dictionary_values)
        return products(episodes.query, episodes.join(base, unit(novel))) / self.temperature

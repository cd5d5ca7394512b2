"""Fitting a method's few weights on validation episodes whose queries are partly corrupted.

Encoders know their training clips too well for those to show how far a stream can be trusted,
or how a new word compares with an old one. Validation words and clips do show it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from protocat.config import MetaRecipe
from protocat.data.embedding import encoded
from protocat.data.episodes import Draw
from protocat.methods.base import Method, TrainingSet
from protocat.training.metatraining import MetaTraining, Part

SHOTS = (1, 1, 1, 2, 3, 5)
CLEAN_SHARE = 0.75


class NoisyFitting(MetaTraining):
    def __init__(
        self,
        method: Method,
        train: Sequence[Part],
        validation: Sequence[Part],
        recipe: MetaRecipe,
        seed: int,
    ) -> None:
        """Each part is given clean, and then under each condition."""
        super().__init__(method, {}, train[0], validation[0], recipe, seed)
        self.corrupted_training, self.versions = train[1:], validation
        labels, base = self.validation.labels, self.sampler.base
        fewest = np.unique(labels[labels >= base], return_counts=True)[1].min()
        self.samplers = [
            self.validation.sampler(base, replace(recipe.shape, shots=shots), "test")
            for shots in SHOTS
            if shots < fewest
        ]

    def training_sets(self, classifiers: Mapping[str, Tensor]) -> dict[str, TrainingSet]:
        sets = super().training_sets(classifiers)
        for stream, clean in sets.items():
            clean.corrupted = [
                TrainingSet(partial(encoded, nn.Identity(), part.streams[stream]), clean.labels)
                for part in self.corrupted_training
                if part.streams[stream] is not self.training_part.streams[stream]
            ]
            held_out = partial(encoded, nn.Identity(), self.validation.streams[stream])
            clean.validation = TrainingSet(held_out, torch.from_numpy(self.validation.labels))
        return sets

    def load(self, epoch: int, items: np.ndarray) -> tuple[Draw, dict[str, Tensor]]:
        rng = np.random.default_rng([self.seed, epoch, *items])
        draw = self.samplers[rng.integers(len(self.samplers))].draw(len(items), rng)
        rows = np.hstack([draw.support, draw.query])
        versions = np.zeros_like(rows)
        if len(self.versions) > 1:
            conditions = rng.integers(1, len(self.versions), draw.query.shape)
            is_corrupted = rng.random(conditions.shape) > CLEAN_SHARE
            versions[:, draw.support.shape[1] :] = np.where(is_corrupted, conditions, 0)
        rows, versions = rows.ravel(), versions.ravel()
        order = torch.from_numpy(versions.argsort(kind="stable").argsort())
        return draw, {
            stream: torch.cat(
                [
                    part.streams[stream].read(rows[versions == n]).cpu()
                    for n, part in enumerate(self.versions)
                ]
            )[order]
            for stream in self.validation.streams
        }

    def validate(self) -> dict[str, float]:
        """The fit has seen these clips, so they cannot choose an epoch: the last one stands."""
        return super().validate() | {"score": 0.0}

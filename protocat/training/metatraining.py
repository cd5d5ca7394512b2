"""Training a method on episodes, with whatever part of the encoders is not frozen."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from protocat.config import EpisodeShape, MetaRecipe
from protocat.data.embedding import Rows, encoded, encoded_in_training_mode, store
from protocat.data.episodes import Draw, Role, Sampler
from protocat.devices import best_device, mixed_precision, pinned
from protocat.evaluation.scoring import as_batch, logits_of, outcome_of
from protocat.methods.base import Method, TrainingSet
from protocat.training.trainer import Task


@dataclass(frozen=True)
class Part:
    """The training, validation or test clips: their labels, and a table for each stream."""

    labels: np.ndarray
    streams: Mapping[str, Rows]
    speakers: np.ndarray | None = None

    def sampler(
        self, base: int, shape: EpisodeShape, role: Role, by_clips: bool = False
    ) -> Sampler:
        return Sampler(self.labels, base, shape, role, self.speakers, by_clips)


@contextmanager
def embedded(
    encoders: nn.ModuleDict, streams: Mapping[str, Rows], scratch: Path | None
) -> Iterator[dict[str, Rows]]:
    """Embed each clip once, into temporary files. A stream with no encoder is embedded already."""
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        yield {
            name: store(encoders[name], rows, Path(folder, name)).near(best_device())
            if name in encoders
            else rows
            for name, rows in streams.items()
        }


class MetaTraining(Task):
    title, section = "meta-training", "meta"
    head: Method
    encoders: nn.ModuleDict

    def __init__(
        self,
        method: Method,
        encoders: Mapping[str, nn.Module],
        train: Part,
        validation: Part,
        recipe: MetaRecipe,
        seed: int,
        scratch: Path | None = None,
    ) -> None:
        """`encoders` turn the parts' tables into embeddings, and are trained. It may be empty."""
        super().__init__()
        self.head, self.encoders = method, nn.ModuleDict(encoders)
        self.training_part, self.validation = train, validation
        self.items, self.seed, self.scratch = recipe.episodes, seed, scratch
        self.base_start = recipe.base_start
        base = int(train.labels.max()) + 1
        self.sampler = train.sampler(base, recipe.shape, method.role, method.draws_by_clips)
        held_out = validation.sampler(base, recipe.shape, "test")
        self.validation_draw = held_out.draw(
            recipe.validation_episodes, np.random.default_rng([seed, 2])
        )

    def training_sets(self, classifiers: Mapping[str, Tensor]) -> dict[str, TrainingSet]:
        """What `Method.start` takes. `classifiers` [B, d] are from pre-training, by stream."""
        return {
            stream: self.training_set(stream, classifiers.get(stream))
            for stream in self.training_part.streams
        }

    def training_set(self, stream: str, classifier: Tensor | None) -> TrainingSet:
        rows, labels = self.training_part.streams[stream], self.training_part.labels
        is_frozen = stream not in self.encoders
        encoder = nn.Identity() if is_frozen else self.encoders[stream]
        # Means that are used as they are must match the queries, which meet evaluation mode.
        if is_frozen or self.head.follows_encoder or self.base_start == "evaluation":
            chunks = partial(encoded, encoder, rows)
            return TrainingSet(chunks, torch.from_numpy(labels), classifier)
        by_word = labels.argsort(kind="stable")
        chunks = partial(encoded_in_training_mode, encoder, rows, by_word, self.seed)
        return TrainingSet(chunks, torch.from_numpy(labels[by_word]), classifier)

    def load(self, epoch: int, items: np.ndarray) -> tuple[Draw, dict[str, Tensor]]:
        rngs = [np.random.default_rng([self.seed, epoch, item, 3]) for item in items]
        draw = Draw(*map(np.stack, zip(*map(self.sampler.episode, rngs), strict=True)))
        rows = np.hstack([draw.support, draw.query])
        augment = np.concatenate([rng.random((rows.shape[1], 3)) for rng in rngs])
        tables = self.training_part.streams.items()
        return draw, {name: pinned(table.read(rows.ravel(), augment)) for name, table in tables}

    def forward(self, batch: tuple[Draw, dict[str, Tensor]]) -> Tensor:
        draw, clips = batch
        device = next(iter(self.head.state_dict().values())).device
        support, query = {}, {}
        for name, values in clips.items():
            values = values.to(device, non_blocking=True)
            if name in self.encoders:
                with mixed_precision(device):
                    values = self.encoders[name](values)
            values = values.float()
            parts = values.unflatten(0, (len(draw), -1)).tensor_split([draw.support.shape[1]], 1)
            support[name], query[name] = (part.flatten(0, 1) for part in parts)
        episodes = as_batch(draw, support, query, self.sampler.role)
        return self.head.loss(
            episodes, torch.from_numpy(draw.targets).to(device, non_blocking=True)
        )

    def validate(self) -> dict[str, float]:
        if self.encoders and self.head.follows_encoder:
            self.head.start(self.training_sets({}))
        with embedded(self.encoders, self.validation.streams, self.scratch) as tables:
            logits = logits_of(self.head, self.validation_draw, tables, ranking=True)
        figures = outcome_of(logits, self.validation_draw).means()
        return figures | {"score": figures["h_mean"]}

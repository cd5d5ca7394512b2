"""Pre-training one encoder as an ordinary classifier of the base words."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from protocat.config import EpisodeShape, PretrainingRecipe
from protocat.data.embedding import Rows, encoded
from protocat.data.episodes import PADDING, Sampler
from protocat.devices import mixed_precision, pinned
from protocat.encoders import Encoder
from protocat.training.trainer import Task

VALIDATION_CLIPS = 2000  # drawn at random
# By `select_by`: validation's episodes, and the queries of each word. The first are the release's.
VALIDATION_SIZES = {"novel": (200, 15), "base-and-novel": (100, 4)}


class Subset:
    def __init__(self, source: Rows, rows: np.ndarray) -> None:
        self.source, self.rows = source, rows

    def __len__(self) -> int:
        return len(self.rows)

    def read(self, rows: np.ndarray, augment: np.ndarray | None = None) -> Tensor:
        return self.source.read(self.rows[rows], augment)


class Pretraining(Task):
    title, section = "pre-training", "pretrain"

    def __init__(
        self,
        encoder: Encoder,
        train: tuple[Rows, np.ndarray],
        validation: tuple[Rows, np.ndarray],
        recipe: PretrainingRecipe,
        seed: int,
    ) -> None:
        """`train` and `validation` are clips with their labels."""
        super().__init__()
        (self.clips, self.labels), self.recipe, self.seed = train, recipe, seed
        self.items, self.base = len(self.labels), int(self.labels.max()) + 1
        self.encoders, self.head = encoder, nn.Linear(encoder.dim, self.base)
        clips, labels = validation
        rng = np.random.default_rng(0)
        rows = np.sort(rng.permutation(len(labels))[:VALIDATION_CLIPS])
        if recipe.select_by == "novel":
            rows = np.union1d(rows, np.flatnonzero(labels >= self.base))
        episodes, queries = VALIDATION_SIZES[recipe.select_by]
        self.held_out, self.held_out_labels = Subset(clips, rows), labels[rows]
        every_word = EpisodeShape(ways=len(np.unique(labels)), shots=1, queries=queries)
        sampler = Sampler(self.held_out_labels, self.base, every_word, "test")
        self.draw = sampler.draw(episodes, rng)

    def load(self, epoch: int, items: np.ndarray) -> tuple[Tensor, Tensor]:
        augment = np.random.default_rng([self.seed, epoch, 1]).random((self.items, 3))[items]
        return pinned(self.clips.read(items, augment)), pinned(torch.from_numpy(self.labels[items]))

    def forward(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        device = next(self.parameters()).device
        clips, labels = (values.to(device, non_blocking=True) for values in batch)
        with mixed_precision(device):
            logits = self.head(self.encoders(clips)).float()  # [clips, frames, words]
        if self.recipe.loss == "clip":
            logits = logits.mean(dim=1, keepdim=True)
        targets = labels.repeat_interleave(logits.shape[1])
        smoothing = self.recipe.label_smoothing
        return F.cross_entropy(logits.flatten(0, 1), targets, label_smoothing=smoothing)

    @torch.no_grad()
    def validate(self) -> dict[str, float]:
        """Accuracy on base words, and of one-shot prototypes among all the validation words."""
        embeddings = torch.cat(list(encoded(self.encoders, self.held_out)))
        if not embeddings.isfinite().all():
            raise FloatingPointError("the embeddings are not finite")
        is_base = self.held_out_labels < self.base
        predictions = self.head(embeddings.mean(dim=1)).argmax(dim=-1).cpu().numpy()
        base = 100 * np.mean((predictions == self.held_out_labels)[is_base])
        distances = torch.cdist(embeddings.flatten(1), embeddings.flatten(1)).cpu().numpy()
        draw = self.draw
        nearest = self.base + distances[draw.query[:, :, None], draw.support[:, None]].argmin(
            axis=-1
        )
        is_novel = (draw.targets != PADDING) & (draw.targets >= self.base)
        novel = 100 * np.mean((nearest == draw.targets)[is_novel])
        score = novel if self.recipe.select_by == "novel" else (base + novel) / 2
        return {"base": float(base), "novel": float(novel), "score": float(score)}

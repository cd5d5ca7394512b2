"""A small real training job, which tests run in processes of their own.

python -m tests.toy_training FOLDER EPOCHS [frozen] [die]
"""

import os
import signal
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch

from pipeline_steps.train.fitting import ranks
from protocat.config import EncoderConfig, PretrainingRecipe
from protocat.data.embedding import Embeddings
from protocat.encoders import Encoder
from protocat.training import trainer
from protocat.training.pretraining import Pretraining


class Toy(Pretraining):
    """With `frozen`, batch norm and dropout are as in evaluation."""

    def __init__(self, recipe, frozen=False, die_at=None, clips=11):
        torch.manual_seed(0)
        encoder = Encoder("audio", EncoderConfig((4,), hidden=4, layers=1), 3)
        sound = Embeddings(torch.randn(clips, 400))
        super().__init__(
            encoder, (sound, np.arange(clips) % 2), (sound, np.arange(clips) % 4), recipe, 0
        )
        self.frozen, self.die_at, self.loads = frozen, die_at, []

    def train(self, mode=True):
        return super().train(mode and not self.frozen)

    def forward(self, batch):
        """In float32, whose sums hardly depend on how a batch is divided."""
        with patch("protocat.devices.has_bfloat16", lambda: False):
            return super().forward(batch)

    def load(self, epoch, items):
        self.loads.append(items.tolist())
        if len(self.loads) == self.die_at:
            os.kill(os.getpid(), signal.SIGKILL)
        return super().load(epoch, items)


def recipe(epochs, micro_batch=2):
    return PretrainingRecipe(epochs, batch=5, micro_batch=micro_batch, rate=0.01)


if __name__ == "__main__":
    folder, settings = Path(sys.argv[1]), recipe(int(sys.argv[2]))
    trainer.CHECKPOINT_SECONDS = 0
    task = Toy(settings, "frozen" in sys.argv, 14 if "die" in sys.argv else None)
    with ranks():
        curves = trainer.Trainer(task, settings, 0).fit(
            folder / "checkpoint.pt", folder / "curves.csv"
        )
    torch.save(
        (task.state_dict(), curves, len(task.loads)), folder / f"rank{os.environ.get('RANK', 0)}.pt"
    )

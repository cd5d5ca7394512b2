"""One training loop, and the tasks that it runs: pre-training and meta-training."""

from protocat.training.trainer import Curves, Task, Trainer

__all__ = ["Curves", "Task", "Trainer"]

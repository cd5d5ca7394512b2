"""Finding takes in a stream of embeddings, by time warping with a free start."""

import numpy as np
from torch import Tensor

from protocat.methods.dtw import SHARPNESS, directions_and_weights

SILENT_SHARE = 0.15  # of a take's greatest weight, below which a step is left out
LEAST_WEIGHT = 0.1  # of a step of the stream, so that a path cannot wait out a pause for nothing
MOVES = np.arange(3)[:, None]  # steps that a take may advance while the stream takes one
SLOWEST, SPARE_STEPS = 2.5, 4  # a path may last so many times as long as its take, and so much more


def parts(steps: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """[T, d] -> unit directions [T, d - 1] and weights [T], as time warping reads them."""
    directions, weights = directions_and_weights(steps.float().cpu())
    return directions.numpy(), weights.numpy()


def spoken(take: Tensor) -> tuple[np.ndarray, np.ndarray]:
    directions, weights = parts(take)
    is_kept = weights >= SILENT_SHARE * weights.max()
    return directions[is_kept], weights[is_kept]


class Alignment:
    """For each step of each take, the best path that reaches it at the stream's latest step.

    That is all the past that it needs, so a step costs the same however long the stream is. The
    takes' steps are laid end to end, as rows.
    """

    def __init__(self, takes: Tensor) -> None:
        """`takes` is [takes, T, d]."""
        directions, weights = zip(*map(spoken, takes), strict=True)
        self.lengths = np.array(list(map(len, weights)))
        self.directions, self.lasts = np.concatenate(directions), self.lengths.cumsum() - 1
        self.rows = np.arange(self.lengths.sum())
        self.owners = np.repeat(np.arange(len(takes)), self.lengths)
        places = np.concatenate(list(map(np.arange, self.lengths)))
        # One more row stands for a path that begins now.
        self.sources = np.where(places >= MOVES, self.rows - MOVES, len(self.rows))
        self.gains = np.concatenate(weights) * MOVES
        self.longest = SLOWEST * self.lengths[self.owners] + SPARE_STEPS
        self.restart()

    def restart(self) -> None:
        self.costs = np.append(np.full(len(self.rows), np.inf), 0)
        self.weights = np.zeros(len(self.costs))
        self.starts = np.zeros(len(self.costs), int)

    def advance(self, direction: np.ndarray, weight: float, step: int) -> None:
        self.starts[-1] = step
        gains = self.gains + max(weight, LEAST_WEIGHT)
        costs = np.exp(-SHARPNESS * (self.directions @ direction))
        costs, weights = (
            self.costs[self.sources] + gains * costs,
            self.weights[self.sources] + gains,
        )
        best = (costs / weights).argmin(axis=0), self.rows
        self.starts[:-1] = self.starts[self.sources[best]]
        self.costs[:-1] = np.where(step - self.starts[:-1] < self.longest, costs[best], np.inf)
        self.weights[:-1] = weights[best]

    def likeness(self, rows: np.ndarray) -> np.ndarray:
        """Of the paths that end in these rows, as a cosine."""
        return np.log(self.costs[rows] / self.weights[rows]) / -SHARPNESS

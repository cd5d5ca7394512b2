"""The same small search for every method: temperature first, then learning rate."""

from collections.abc import Callable
from typing import NamedTuple

FACTOR = 4.0
MOVES = [(1, 1), (1 / FACTOR, 1), (FACTOR, 1), (1, FACTOR), (1, 1 / FACTOR)]


class Choice(NamedTuple):
    """Multiples of the method's usual temperature and of the recipe's rates."""

    temperature: float = 1.0
    rate: float = 1.0


def tune(score: Callable[[Choice], float], trials: int) -> tuple[Choice, dict[Choice, float]]:
    """Each trial is the first untried neighbour of the best so far."""
    best = Choice()
    tried: dict[Choice, float] = {}
    for _ in range(trials):
        near = (Choice(best.temperature * hotter, best.rate * faster) for hotter, faster in MOVES)
        if (choice := next((choice for choice in near if choice not in tried), None)) is None:
            break
        tried[choice] = score(choice)
        best = max(tried, key=tried.__getitem__)
    return best, tried

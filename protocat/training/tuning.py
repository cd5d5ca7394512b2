"""The same small search for every method, over its temperature and its learning rate."""

from collections.abc import Callable
from typing import NamedTuple

from protocat.progress import log

FACTOR = 4.0
TEMPERATURE_MOVES = [(1 / FACTOR, 1.0), (FACTOR, 1.0)]
RATE_MOVES = [(1.0, FACTOR), (1.0, 1 / FACTOR)]


class Choice(NamedTuple):
    """Multiples of the method's usual temperature and of the recipe's rates."""

    temperature: float = 1.0
    rate: float = 1.0


Trials = dict[Choice, float | None]  # scores, and None where training diverged


def tune(score: Callable[[Choice], float], trials: int) -> tuple[Choice, Trials]:
    """The best choice, and all that were tried. A trial that diverges is only lost."""
    tried: Trials = {}
    failure = None
    while len(tried) < trials and (choice := next_choice(tried, len(tried) == trials - 1)):
        try:
            tried[choice] = score(choice)
        except FloatingPointError as error:
            tried[choice], failure = None, str(error)
            log.info("the trial at %g times the rate diverged, and is left out", choice.rate)
    if (best := best_of(tried)) is None and failure:
        raise FloatingPointError(f"every tuning trial failed. In the last, {failure}")
    return best or Choice(), tried


def best_of(tried: Trials) -> Choice | None:
    scores = {choice: score for choice, score in tried.items() if score is not None}
    return max(scores, key=scores.__getitem__, default=None)


def next_choice(tried: Trials, is_last: bool) -> Choice | None:
    """The first untried neighbour of the best, or a lower rate while every trial diverges.

    Temperature moves first, but the last trial goes to the rate if no other has.
    """
    if (best := best_of(tried)) is None:
        return Choice(rate=FACTOR ** -len(tried))
    moves = TEMPERATURE_MOVES + RATE_MOVES
    if is_last and len({choice.rate for choice in tried}) == 1:
        moves = RATE_MOVES
    near = (Choice(best.temperature * hotter, best.rate * faster) for hotter, faster in moves)
    return next((choice for choice in near if choice not in tried), None)

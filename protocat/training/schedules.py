"""The learning rates at each step of training."""

import math

from protocat.config import Recipe

DROP, EPOCHS_PER_DROP = 0.8, 5  # of "steps"
WARM_UP, FIRST_SHARE = 0.2, 0.04  # of "one-cycle": the share of steps, and of the rate


def rates(recipe: Recipe, step: int, steps_per_epoch: int) -> tuple[float, float]:
    """Of the encoders and of the head, at a step counted from 0."""
    if recipe.schedule_step == "epoch":
        step -= step % steps_per_epoch
    head_floor = recipe.floor
    if recipe.shared_floor:
        head_floor *= recipe.rate / recipe.head_rate
    return (
        recipe.rate * share(recipe, step, steps_per_epoch, recipe.floor),
        recipe.head_rate * share(recipe, step, steps_per_epoch, head_floor),
    )


def share(recipe: Recipe, step: int, steps_per_epoch: int, floor: float) -> float:
    if recipe.schedule == "steps":
        return DROP ** (step // steps_per_epoch // EPOCHS_PER_DROP)
    done = step / (recipe.epochs * steps_per_epoch)
    if recipe.schedule == "one-cycle":
        if done < WARM_UP:
            return FIRST_SHARE + (1 - FIRST_SHARE) * done / WARM_UP
        done = (done - WARM_UP) / (1 - WARM_UP)
    return floor + (1 - floor) * (1 + math.cos(math.pi * done)) / 2

"""Dividing speakers among training, validation and test."""

import random
from collections import Counter
from collections.abc import Callable

from pipeline_steps.corpora.tables import PARTS
from protocat.errors import InputError

ENOUGH_SPEAKERS = 6  # two to a part, so that supports and queries can be different people's
HELD_OUT_SHARE = 0.2  # for validation, and again for test


def divide_speakers(
    usual: dict[str, str], rng: random.Random, allows: Callable[[str, str], bool]
) -> dict[str, str]:
    """Each keeps their `usual` part, except that a part with too few is filled from the others.

    `allows` says whether a speaker may be moved to a part.
    """
    if len(usual) < len(PARTS):
        raise InputError(f"holding out speakers needs three of them, and there are {len(usual)}")
    fewest = 2 if len(usual) >= ENOUGH_SPEAKERS else 1
    held_out = max(round(HELD_OUT_SHARE * len(usual)), fewest)
    shares = {"test": held_out, "val": held_out, "train": len(usual) - 2 * held_out}
    parts = {speaker: usual[speaker] for speaker in rng.sample(sorted(usual), len(usual))}
    sizes = Counter(parts.values())
    keeps = shares | {"train": min(shares["train"], len(usual) // 2)}
    for part in [part for part in shares if sizes[part] < fewest]:
        # Training gives first, as the other parts may be those of a corpus's authors.
        for speaker, donor in sorted(parts.items(), key=lambda pair: pair[1] != "train"):
            if sizes[part] < shares[part] and sizes[donor] > keeps[donor] and allows(speaker, part):
                parts[speaker] = part
                sizes.update({part: 1, donor: -1})
        if sizes[part] < fewest:
            raise InputError("the starting model has seen too many of the speakers to hold any out")
    return parts


def described(parts: dict[str, str]) -> str:
    train, validation, test = (list(parts.values()).count(part) for part in PARTS)
    return f"No speaker is in two parts: {train} train, {validation} validate and {test} test."

"""Bundles of the earlier formats: opening them as they are, and writing one where it will do."""

import re
from dataclasses import asdict
from typing import Any

from torch import Tensor, nn

from protocat.config import EncoderConfig
from protocat.methods import METHODS

Card = dict[str, Any]
FORMAT_2_ENCODER = "widths blocks backend hidden layers dropout stem downscale init".split()
MOVED = {
    "pool|whitener|centre|base|restorer|emphasis|novelty": "views.0",
    "strangeness|limit": "guard",
}


def method_of(card: Card) -> dict[str, Any]:
    """Before format 3, a method's name said all about it."""
    if card["format"] >= 3:
        return card["class"]
    entry = METHODS[card["method"]]
    both_depths = entry.both_depths and card["format"] > 1
    return {"path": entry.path, "options": entry.options, "both_depths": both_depths}


def in_oldest_format(card: Card) -> Card:
    """Format 2 if that loses nothing, so that earlier releases can read the bundle."""
    encoders = {
        stream: {name: values[name] for name in FORMAT_2_ENCODER}
        for stream, values in card["encoders"].items()
    }
    older = {name: card[name] for name in card if name != "class"}
    older |= {"format": 2, "encoders": encoders}
    is_enough = (
        card["method"] in METHODS
        and method_of(older) == method_of(card)
        and all(asdict(EncoderConfig(**encoders[s])) == card["encoders"][s] for s in encoders)
        and len({values["hidden"] for values in encoders.values()}) == 1
    )
    return older if is_enough else card


def from_format_1(stored: dict[str, Tensor], fresh: nn.Module) -> dict[str, Tensor]:
    """`protocat-robust` had one view. What it has gained since does nothing until it is fitted."""

    def moved(name: str) -> str:
        for names, home in MOVED.items():
            name = re.sub(rf"^(head\.streams\.\w+)\.({names})$", rf"\1.{home}.\2", name)
        return name

    return fresh.state_dict() | {moved(name): value for name, value in stored.items()}

"""Opening bundles of the earlier formats as they are."""

import re
from typing import Any

from torch import Tensor, nn

from protocat.methods import METHODS

Card = dict[str, Any]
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


def from_format_1(stored: dict[str, Tensor], fresh: nn.Module) -> dict[str, Tensor]:
    """`protocat-robust` had one view. What it has gained since does nothing until it is fitted."""

    def moved(name: str) -> str:
        for names, home in MOVED.items():
            name = re.sub(rf"^(head\.streams\.\w+)\.({names})$", rf"\1.{home}.\2", name)
        return name

    return fresh.state_dict() | {moved(name): value for name, value in stored.items()}

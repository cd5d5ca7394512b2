"""Opening the bundles of earlier releases. Their files are left as they are."""

import re

from torch import Tensor, nn

MOVED = {
    "pool|whitener|centre|base|restorer|emphasis|novelty": "views.0",
    "strangeness|limit": "guard",
}


def from_format_1(stored: dict[str, Tensor], fresh: nn.Module) -> dict[str, Tensor]:
    """`protocat-robust` had one view. What it has gained since does nothing until it is fitted."""

    def moved(name: str) -> str:
        for names, home in MOVED.items():
            name = re.sub(rf"^(head\.streams\.\w+)\.({names})$", rf"\1.{home}.\2", name)
        return name

    return fresh.state_dict() | {moved(name): value for name, value in stored.items()}

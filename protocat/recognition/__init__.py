"""Teaching a trained model new words, and recognising them."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from protocat.recognition.recogniser import Hit, Prediction, Recogniser

__all__ = ["Hit", "Prediction", "Recogniser"]


def __getattr__(name: str) -> type:
    """Import on first use, so that `protocat --help` reaches the commands without loading torch."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    # Threads that spin while they wait make a short clip 25 times slower on a busy computer. This
    # counts only if torch is yet to be imported.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    from protocat.recognition import recogniser

    return getattr(recogniser, name)

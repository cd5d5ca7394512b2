"""Teaching a trained model new words, and recognising them."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from protocat.recognition.recogniser import Hit, Prediction, Recogniser

__all__ = ["Hit", "Prediction", "Recogniser"]


def __getattr__(name: str) -> type:
    """Import on first use, so that `protocat --help` reaches the commands without loading torch."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from protocat.recognition import recogniser

    return getattr(recogniser, name)

"""Teaching a trained model new words, and recognising them."""

from protocat.recognition.recogniser import Prediction, Recogniser

__all__ = ["Prediction", "Recogniser"]

"""Silero's voice activity detector, run from the weights in its makers' package."""

from functools import cache
from importlib.metadata import distribution
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

HOP = 512  # samples for each probability
CONTEXT = 64  # samples before each hop that the detector also hears
HOPS_AT_ONCE = 512
WEIGHTS = "silero_vad/data/silero_vad_16k_sequence.onnx"


@cache
def network() -> "InferenceSession":
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.inter_op_num_threads = options.intra_op_num_threads = 1
    # Importing the package would load torch, and limit it to one thread.
    path = distribution("silero-vad").locate_file(WEIGHTS)
    return onnxruntime.InferenceSession(str(path), options, ["CPUExecutionProvider"])


class VoiceDetector:
    """Listens to one recording, which may arrive in pieces of any length."""

    def __init__(self) -> None:
        self.pending = np.zeros(CONTEXT, np.float32)
        self.hidden = self.cell = np.zeros((1, 1, 128), np.float32)

    def probabilities(self, samples: np.ndarray) -> np.ndarray:
        """Of speech, for each hop that `samples` complete. They lie between -1 and 1."""
        samples = np.concatenate([self.pending, samples], dtype=np.float32)
        hops = (len(samples) - CONTEXT) // HOP
        self.pending = samples[hops * HOP :]
        found = np.zeros(hops, np.float32)
        for first in range(0, hops, HOPS_AT_ONCE):
            batch = slice(first, first + HOPS_AT_ONCE)
            windows = sliding_window_view(samples, CONTEXT + HOP)[::HOP][batch].copy()
            found[batch], self.hidden, self.cell = network().run(
                ["speech_probs", "hn", "cn"], {"input": windows, "h": self.hidden, "c": self.cell}
            )
        return found

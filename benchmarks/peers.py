"""Two other tools that learn a word from a few takes, each at its best settings.

pip install local-wake && pip install --no-deps efficientword-net
"""

import sys
from collections.abc import Callable, Iterator
from itertools import product
from unittest.mock import Mock, patch

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.streams import Stream
from protocat.config import SAMPLE_RATE
from protocat.media.clip import cut
from protocat.media.locate import speech

# local-wake imports it to record, and it would need PortAudio.
sys.modules.setdefault("sounddevice", Mock())


class LocalWake:
    """Its speech embeddings, with the half second of silence on each side that suits it best."""

    name = "local-wake"

    def embed(self, sound: np.ndarray) -> np.ndarray:
        from lwake.features import extract_embedding_features

        padded = np.pad(sound, SAMPLE_RATE // 2).astype(np.float32) / 32768
        return extract_embedding_features(y=padded).T

    def likeness(self, queries: np.ndarray, takes: np.ndarray) -> np.ndarray:
        """[Q, T, d] and [S, T, d] -> [Q, S]: its own distance, for all pairs at once."""
        from lwake.features import dtw_cosine_normalized_distance

        a, b = (x / np.linalg.norm(x, axis=-1, keepdims=True) for x in (queries, takes))
        total = np.full((b.shape[1] + 1, len(a), len(b)), np.inf, np.float32)
        total[0] = 0
        for step in a.transpose(1, 0, 2):
            costs, above, total = (
                1 - step @ b.transpose(1, 2, 0),
                total,
                np.full_like(total, np.inf),
            )
            for j, cost in enumerate(costs):
                total[j + 1] = cost + np.minimum(np.minimum(above[j], above[j + 1]), total[j])
        distances = total[-1] / (a.shape[1] + b.shape[1])
        theirs = dtw_cosine_normalized_distance(queries[0].T, takes[-1].T)
        np.testing.assert_allclose(distances[0, -1], theirs, atol=1e-4)
        return -distances

    def scorer(self, takes: np.ndarray) -> Callable[[np.ndarray], object]:
        """For timing: its own code, with no silence added."""
        from lwake.features import dtw_cosine_normalized_distance, extract_embedding_features

        def scores(sound: np.ndarray) -> list[float]:
            steps = extract_embedding_features(y=sound.astype(np.float32) / 32768)
            return [dtw_cosine_normalized_distance(steps, take.T) for take in takes]

        return scores


class SlidingLocalWake:
    """Its buffer slides along whole streams, at its finest step.

    Its network is convolutional, so one pass over a stream gives the embeddings of every buffer.
    """

    STEP, SHORTEST = 1280, 12_400  # samples between its embeddings, and for one of them
    LONGEST = 2.0  # seconds of its buffer
    AT_ONCE = 100

    def __init__(self, streams: dict[str, Stream]) -> None:
        self.streams = streams
        self.steps = {name: self.along(s.block.streams["audio"]) for name, s in streams.items()}

    def embed(self, sound: np.ndarray) -> np.ndarray:
        from lwake.features import extract_embedding_features

        return extract_embedding_features(y=sound.astype(np.float32) / 32768).T

    def along(self, sound: np.ndarray) -> np.ndarray:
        length = self.SHORTEST + (self.AT_ONCE - 1) * self.STEP
        firsts = range(0, len(sound), self.AT_ONCE * self.STEP)
        return np.concatenate([self.embed(cut(sound, first, length)) for first in firsts])

    def scores(self, takes: list[np.ndarray]) -> Iterator[dict[str, tuple[np.ndarray, np.ndarray]]]:
        """For each of its settings and each stream: the times of the buffers' ends, and likeness.

        The settings are the margin left on a trimmed take, the buffer's length, and whether the
        best take counts, as in its own listener, or the mean.
        """
        spans = [(found[0].start, found[-1].end) for found in map(speech, takes)]
        for margin, seconds in product((0.05, 0.25, 0.5), (1.0, 1.5, self.LONGEST)):
            references = []
            for take, (start, end) in zip(takes, spans, strict=True):
                length = max(int((end - start + 2 * margin) * SAMPLE_RATE), self.SHORTEST)
                first = int((start + end) / 2 * SAMPLE_RATE) - length // 2
                references.append(self.embed(cut(take, first, length))[None])
            size, tables = int(seconds * SAMPLE_RATE - self.SHORTEST) // self.STEP + 1, {}
            for name, steps in self.steps.items():
                buffers = sliding_window_view(steps, size, axis=0).transpose(0, 2, 1)
                ends = seconds + np.arange(len(buffers)) * self.STEP / SAMPLE_RATE
                tables[name] = (
                    ends,
                    np.hstack([LocalWake().likeness(buffers, r) for r in references]),
                )
            for pooled in (np.max, np.mean):
                yield {
                    name: (ends, pooled(table, axis=1)) for name, (ends, table) in tables.items()
                }


class EfficientWordNet:
    """Its ResNet, with the clip in the middle of its window."""

    name = "efficientword-net"

    def __init__(self) -> None:
        from eff_word_net.audio_processing import Resnet50_Arc_loss
        from onnxruntime import SessionOptions

        options = SessionOptions()
        options.intra_op_num_threads = 1  # idle threads spin, which would count against it
        with patch("onnxruntime.SessionOptions", lambda: options):
            self.model = Resnet50_Arc_loss()

    def embed(self, sound: np.ndarray) -> np.ndarray:
        spare = self.model.window_frames - len(sound)
        return self.model.audioToVector(np.pad(sound, (spare // 2, spare - spare // 2)) / 32768)[0]

    def likeness(self, queries: np.ndarray, takes: np.ndarray) -> np.ndarray:
        return queries @ takes.T

    def scorer(self, takes: np.ndarray) -> Callable[[np.ndarray], object]:
        return lambda sound: self.likeness(self.embed(sound), takes)

"""Two other tools that learn a word from a few takes, each at its best settings.

pip install local-wake && pip install --no-deps efficientword-net   # the first needs PortAudio
"""

import numpy as np

from protocat.config import SAMPLE_RATE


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


class EfficientWordNet:
    """Its ResNet, with the clip in the middle of its window."""

    name = "efficientword-net"

    def __init__(self) -> None:
        from eff_word_net.audio_processing import Resnet50_Arc_loss

        self.model = Resnet50_Arc_loss()

    def embed(self, sound: np.ndarray) -> np.ndarray:
        spare = self.model.window_frames - len(sound)
        return self.model.audioToVector(np.pad(sound, (spare // 2, spare - spare // 2)) / 32768)[0]

    def likeness(self, queries: np.ndarray, takes: np.ndarray) -> np.ndarray:
        return queries @ takes.T

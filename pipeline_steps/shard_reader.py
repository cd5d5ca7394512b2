"""Random access to the clips in shards, by the index's byte offsets."""

import numpy as np
from torch import Tensor

from pipeline_steps.corpus import Corpus
from protocat.data.conditions import Corrupted
from protocat.data.embedding import Rows
from protocat.data.inputs import batch
from protocat.media.clip import from_jpeg, from_wav

FORMATS = {"video": ("jpg", from_jpeg), "audio": ("wav", from_wav)}


class ShardClips:
    def __init__(self, corpus: Corpus, part: str, stream: str) -> None:
        self.stream = stream
        kind, self.decode = FORMATS[stream]
        self.shards, self.offsets, self.sizes = (
            corpus.column(part, name) for name in ("shard", f"{kind}_offset", f"{kind}_size")
        )
        self.paths = {name: corpus.shards.file(name) for name in np.unique(self.shards)}

    def __len__(self) -> int:
        return len(self.shards)

    def clip(self, row: int) -> np.ndarray:
        with self.paths[self.shards[row]].open("rb", buffering=0) as file:
            file.seek(self.offsets[row])
            return self.decode(file.read(self.sizes[row]))

    def read(self, rows: np.ndarray, augment: np.ndarray | None = None) -> Tensor:
        return batch(self.stream, [self.clip(row) for row in rows], augment)


def clips_under(corpus: Corpus, part: str, stream: str, condition: str) -> Rows:
    """Test babble is made of test clips, which no training or fitting has heard."""
    clips = ShardClips(corpus, part, stream)
    if condition == "clean":
        return clips
    if part == "val":
        return Corrupted(clips, condition, ShardClips(corpus, "train", stream))
    return Corrupted(clips, condition, clips, corpus.column(part, "source"))

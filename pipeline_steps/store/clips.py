"""Random access to the clips in shards, by the index's byte offsets."""

import numpy as np
from torch import Tensor

from pipeline_steps.memory import MOST_KEPT_BYTES
from pipeline_steps.store.shards import ShardSet
from pipeline_steps.store.split import Split
from protocat.data.conditions import Corrupted
from protocat.data.embedding import Rows
from protocat.data.inputs import batch
from protocat.media.clip import from_jpeg, from_wav

DECODERS = {"video": from_jpeg, "audio": from_wav}


class ShardClips:
    """One stream of these rows of the index. With `keep`, what is decoded stays, if it fits."""

    def __init__(self, shards: ShardSet, rows: np.ndarray, stream: str, keep: bool = False) -> None:
        self.shards, self.rows, self.stream = shards, rows, stream
        self.kept: dict[int, np.ndarray] = {}
        self.room = MOST_KEPT_BYTES if keep else 0
        for name in np.unique(shards.column("shard")[rows]):
            shards.result.file(name)  # checked now, rather than by each thread that loads

    def __len__(self) -> int:
        return len(self.rows)

    def decoded(self, row: int) -> np.ndarray:
        if row in self.kept:
            return self.kept[row]
        clip = DECODERS[self.stream](self.shards.read(row, self.stream))
        if len(self.kept) < self.room // clip.nbytes:
            self.kept[row] = clip
        return clip

    def read(self, rows: np.ndarray, augment: np.ndarray | None = None) -> Tensor:
        return batch(self.stream, list(map(self.decoded, self.rows[rows])), augment)


def clips_of(split: Split, part: str, stream: str, condition: str = "clean") -> Rows:
    """Test babble is made of test clips, which no training or fitting has heard."""
    clips = ShardClips(split.shards, split.rows(part), stream)
    if condition == "clean":
        return clips
    if part == "val":
        return Corrupted(clips, condition, clips_of(split, "train", stream))
    return Corrupted(clips, condition, clips, split.column(part, "source"))

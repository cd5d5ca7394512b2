"""A class split over a shard set, as the steps after it see the corpus."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from pipeline_steps.store.manifest import Result
from pipeline_steps.store.shards import ShardSet
from protocat.config import EpisodeShape
from protocat.data.episodes import Role, Sampler


class Split:
    def __init__(self, inputs: Mapping[str, Result]) -> None:
        self.result, self.shards = inputs["split"], ShardSet(inputs["shards"])
        self.about: dict[str, Any] = self.result.json("split.json")
        self.words: list[str] = self.about["words"]  # base words first; a label is a place here
        self.base: int = self.about["base"]
        self.frames: int = self.shards.about["frames"]

    @cached_property
    def table(self) -> dict[str, np.ndarray]:
        table = pq.ParquetFile(self.result.file("split.parquet")).read(["part", "row", "label"])
        return {name: np.array(table[name].to_pylist()) for name in table.column_names}

    def rows(self, part: str) -> np.ndarray:
        """Where the part's clips are in the shards' index."""
        return self.table["row"][self.table["part"] == part]

    def labels(self, part: str) -> np.ndarray:
        return self.table["label"][self.table["part"] == part]

    def speakers(self, part: str) -> np.ndarray:
        """Numbered from 0. Clips whose speaker is not known count as one person's."""
        return np.unique(self.column(part, "speaker").astype(str), return_inverse=True)[1]

    def sampler(self, part: str, shape: EpisodeShape, role: Role = "test") -> Sampler:
        return Sampler(self.labels(part), self.base, shape, role, self.speakers(part))

    def column(self, part: str, name: str) -> np.ndarray:
        return self.shards.column(name)[self.rows(part)]

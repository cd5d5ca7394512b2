"""A finished shard set, as later steps see it."""

from functools import cached_property
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from pipeline_steps.step import Result


class Corpus:
    def __init__(self, shards: Result) -> None:
        self.shards = shards
        self.about: dict[str, Any] = shards.json("corpus.json")
        self.words: list[str] = self.about["words"]  # base words first; a label is a place here
        self.base: int = self.about["base"]
        self.frames: int = self.about["frames"]

    @cached_property
    def index(self) -> dict[str, np.ndarray]:
        table = pq.ParquetFile(self.shards.file("index.parquet")).read()
        return {name: np.array(table[name].to_pylist()) for name in table.column_names}

    def column(self, part: str, name: str) -> np.ndarray:
        return self.index[name][self.index["split"] == part]

    def labels(self, part: str) -> np.ndarray:
        label = {word: number for number, word in enumerate(self.words)}
        return np.array([label[word] for word in self.column(part, "word")], np.int64)

"""What was asked and answered in each test episode, as Parquet files in an evaluation's run."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline_steps.store.split import Split
from protocat.data.episodes import PADDING
from protocat.evaluation.scoring import Outcome

CASE = ("case", "modality", "condition", "ways", "shots")
ENCODINGS = {"episode": "DELTA_BINARY_PACKED", "margin": "BYTE_STREAM_SPLIT"}
Columns = dict[str, Any]


def coded(texts: Any) -> pa.DictionaryArray:
    """Each text is held once, however many rows take it."""
    return pa.array(list(texts), pa.string()).dictionary_encode()


class Predictions:
    """Writes a case at a time, so that memory never holds more than one."""

    def __init__(self, split: Split, folder: Path, files: ExitStack) -> None:
        self.folder, self.files = folder, files
        self.writers: dict[str, pq.ParquetWriter] = {}
        self.words, labels = coded(split.words), split.labels("test")
        self.clips = {
            "clip": coded(split.column("test", "id")),
            "word": self.words.take(labels),
            "speaker": coded(split.column("test", "speaker")),
            "kind": coded(["base", "novel"]).take((labels >= split.base).astype(np.int8)),
        }

    def about_clips(self, rows: np.ndarray) -> Columns:
        return {name: column.take(rows) for name, column in self.clips.items()}

    def queries(self, test: Outcome, bias: float) -> Columns:
        """In order of clip: its facts then take no room, and its answers mostly repeat."""
        real = np.flatnonzero(test.draw.targets != PADDING)
        rows = test.draw.query.take(real)
        order = np.argsort(rows.astype(np.min_scalar_type(rows.max())), kind="stable")
        real = real[order]
        return {
            "episode": (real // test.draw.query.shape[1]).astype(np.int32),
            **self.about_clips(rows[order]),
            "predicted": self.words.take(test.predicted_words().take(real)),
            "predicted_calibrated": self.words.take(test.predicted_words(bias).take(real)),
            "margin": test.margin.take(real),
        }

    def supports(self, test: Outcome) -> Columns:
        episodes, each = test.draw.support.shape
        numbers = np.arange(episodes, dtype=np.int32).repeat(each)
        return {"episode": numbers} | self.about_clips(test.draw.support.ravel())

    def tallies(self, test: Outcome, bias: float) -> Columns:
        """A row for each clip that was asked about, so that tables need not read every query."""
        query, targets = test.draw.query, test.draw.targets
        asked = np.bincount(query[targets != PADDING])
        rows = np.flatnonzero(asked)
        columns = self.about_clips(rows) | {"queries": asked[rows]}
        for name, shift in (("right", 0.0), ("right_calibrated", bias)):
            right = query[test.predictions(shift) == targets]
            columns[name] = np.bincount(right, minlength=len(asked))[rows]
        return columns

    def add(self, case: dict[str, Any], test: Outcome) -> None:
        self.write("predictions", case, self.queries(test, case["bias"]))
        self.write("supports", case, self.supports(test))
        self.write("tallies", case, self.tallies(test, case["bias"]))

    def write(self, name: str, case: dict[str, Any], columns: Columns) -> None:
        first = np.zeros(len(columns["clip"]), np.int8)
        values = {n: coded([v]) if isinstance(v := case[n], str) else pa.array([v]) for n in CASE}
        table = pa.table({n: value.take(first) for n, value in values.items()} | columns)
        if name not in self.writers:
            writer = pq.ParquetWriter(
                self.folder / f"{name}.parquet",
                table.schema,
                compression="zstd",
                use_dictionary=[n for n in table.column_names if n not in ENCODINGS],
                column_encoding=ENCODINGS,
                dictionary_pagesize_limit=2**26,  # beyond it, every row would spell out its clip
                write_statistics=["case"],
            )
            self.writers[name] = self.files.enter_context(writer)
        self.writers[name].write_table(table, row_group_size=len(table))

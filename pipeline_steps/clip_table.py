"""List a corpus's clips, and split its words and clips into parts."""

import pyarrow as pa
import pyarrow.parquet as pq

from pipeline_steps.corpora import RAW, adapter
from pipeline_steps.step import Step, run


def clip_table(step: Step) -> None:
    corpus, settings = step.settings["corpus"], step.settings | step.local
    fingerprint = adapter(corpus).fingerprint(RAW / corpus, settings)
    table = dict(vars(adapter(corpus).clip_table(RAW / corpus, settings)))
    pq.write_table(
        pa.Table.from_pylist(list(map(vars, table.pop("rows")))), step.out / "clips.parquet"
    )
    step.write_json("table.json", table | {"raw": fingerprint})


if __name__ == "__main__":
    run(clip_table)

"""List every clip that a split may draw, and take the fingerprint of the raw data."""

import pyarrow as pa
import pyarrow.parquet as pq

from pipeline_steps.corpora import adapter_of
from pipeline_steps.specs.prepare import ListClips
from pipeline_steps.step import Step, run


def clip_table(step: Step[ListClips]) -> None:
    adapter = adapter_of(step.spec)
    raw = adapter.raw_files()
    assert raw, "acquire has seen to it"
    fingerprint, table = raw.fingerprint(remember=True), dict(vars(adapter.clip_table()))
    rows = pa.Table.from_pylist(list(map(vars, table.pop("rows"))))
    pq.write_table(rows, step.out / "clips.parquet")
    step.write_json("table.json", table | {"raw": fingerprint})


if __name__ == "__main__":
    run(clip_table)

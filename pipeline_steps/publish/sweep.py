"""Scores by shots and by ways."""

from pipeline_steps.publish import tables
from pipeline_steps.publish.formats import write_csv
from pipeline_steps.publish.scores import gather
from pipeline_steps.step import Step, run


def sweep(step: Step) -> None:
    rows = [tables.row(s, s.select("method", "modality")) for s in gather(step.group("sweep"))]
    write_csv(step.out / "sweep.csv", rows)


if __name__ == "__main__":
    run(sweep)

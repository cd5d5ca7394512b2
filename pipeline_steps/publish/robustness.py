"""Scores under each bad condition."""

from pipeline_steps.publish import tables
from pipeline_steps.publish.formats import write_csv
from pipeline_steps.publish.scores import gather
from pipeline_steps.step import Step, run


def robustness(step: Step) -> None:
    scores = gather(step.group("robustness"))
    rows = [tables.row(s, s.select("method", "modality", "condition")) for s in scores]
    write_csv(step.out / "robustness.csv", rows)


if __name__ == "__main__":
    run(robustness)

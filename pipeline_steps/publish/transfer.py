"""The scores of a model that was trained elsewhere."""

from typing import Any

import numpy as np

from pipeline_steps.publish.formats import Table, cell_text, write_csv
from pipeline_steps.publish.scores import Score, gather, interval
from pipeline_steps.publish.tables import SCORES, SYNTHETIC
from pipeline_steps.step import Step, run

HEADINGS = {
    "modality": "Modality",
    "base": "Base",
    "novel": "Novel",
    "h_mean": "H",
    "h_mean_calibrated": "calibrated H",
    "novel_alone": "Novel alone",
}


def notes(score: Score) -> list[str]:
    lines = list(dict.fromkeys(note for repeat in score.repeats for note in repeat["notes"]))
    return [SYNTHETIC, *lines] if score["synthetic"] else lines


def row(score: Score) -> dict[str, Any]:
    return (
        score.select("corpus", "trained_on", "method", "modality", *SCORES)
        | {"novel_alone": float(np.mean(score.samples("novel_alone")))}
        | {"novel_alone_ci95": interval(score.samples("novel_alone"))}
        | score.select("ways", "shots", "episodes", "base_words", "novel_words")
        | {"notes": " ".join(notes(score)), "run": score["run"]}
    )


def layout(scores: list[Score]) -> Table:
    """One corpus."""
    first, rows = scores[0], list(map(row, scores))
    title = f"With no training: {first['method']} from {first['trained_on']}, on {first['title']}"
    body = [[cell_text(each[name]) for name in HEADINGS] for each in rows]
    lines = ["Percent. Novel alone: with only the episode's new words to choose from."]
    return Table(title, [*HEADINGS.values()], body, lines + notes(first), [r["run"] for r in rows])


def transfer(step: Step) -> None:
    write_csv(step.out / "transfer.csv", list(map(row, gather(step.group("transfer")))))


if __name__ == "__main__":
    run(transfer)

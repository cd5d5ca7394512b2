"""Scores as rows of CSV files, and as tables in the paper's layout."""

from typing import Any

from pipeline_steps.reporting import paper
from pipeline_steps.reporting.formats import Table
from pipeline_steps.reporting.scores import Score

SCORES = ("base", "novel", "h_mean", "h_mean_ci95", "h_mean_calibrated")
SETTING = ("ways", "shots", "episodes", "trainable")
PAPER = ("paper_base", "paper_novel", "paper_h_mean")


def row(
    score: Score, names: dict[str, Any], figures: paper.Figures | None = None
) -> dict[str, Any]:
    cells = score.select("corpus") | names | score.select(*SCORES, *SETTING)
    if figures:
        comparable = (score["ways"], score["shots"]) == (5, 1)
        cells |= dict(zip(PAPER, figures if comparable else paper.NOTHING, strict=True))
    return cells | score.select("run")


def table1_row(score: Score) -> dict[str, Any]:
    figures = paper.table1(score["corpus"], score["method"], score["modality"])
    return row(score, score.select("method", "modality"), figures)


def table2_rows(scores: list[Score], ablations: dict[str, Any]) -> list[dict[str, Any]]:
    return [
        row(score, {"variant": variant}, paper.table2(corpus, variant))
        for corpus in by_corpus(scores)
        for variant, options in ablations.items()
        for score in scores
        if (score["corpus"], score["options"], score["modality"])
        == (corpus, options, "audio-visual")
    ]


def by_corpus(scores: list[Score]) -> dict[str, list[Score]]:
    return {
        name: [s for s in scores if s["corpus"] == name] for name in (s["corpus"] for s in scores)
    }


def cell(row: dict[str, Any], measure: str, with_interval: bool = False) -> str:
    text = f"{row[measure]:.2f}"
    if with_interval:
        text += f" ± {row['h_mean_ci95']:.2f}"
    if (theirs := row.get(f"paper_{measure}")) is not None:
        text += f" ({theirs:.2f})"
    return text


def full_cells(row: dict[str, Any]) -> list[str]:
    return [
        cell(row, "base"),
        cell(row, "novel"),
        cell(row, "h_mean", True),
        cell(row, "h_mean_calibrated"),
    ]


def notes(score: Score) -> list[str]:
    count = len(score.repeats)
    over = (
        f"{count} repeats"
        if count > 1
        else "episodes alone, which hides the variance between seeds and class splits"
    )
    lines = [
        f"Percent; {score['ways']}-way {score['shots']}-shot; {score['episodes']} episodes. "
        f"± is a 95% interval over {over}. "
        "Calibrated: with a base/novel bias fitted on validation words.",
        f"{score['overlap']:g}% of held-out clips share a frame with a training clip; "
        f"{score['skipped']} clips were skipped.",
    ]
    if score["synthetic"]:
        lines.append("The data is synthetic: these figures say nothing about real speech.")
    if score["corpus"] in ("lrw", "lrw1000"):
        split = "the authors'" if all(r["published"] for r in score.repeats) else "not the authors'"
        lines.append(f"The paper's figures are in brackets. The split is {split}.")
    return lines + score["notes"]


def table1(scores: list[Score]) -> Table:
    """One corpus: H-means for single modalities, and everything for the last one."""
    rows = {(score["method"], score["modality"]): table1_row(score) for score in scores}
    *singles, main = sorted(
        {modality for _, modality in rows}, key=lambda name: ("-" in name, name)
    )
    header = [
        "Method",
        *(f"{name.capitalize()} H" for name in singles),
        f"{main.capitalize()} base",
        "novel",
        "H",
        "calibrated H",
    ]
    methods = list(dict.fromkeys(method for method, _ in rows))
    body = [
        [m, *(cell(rows[m, name], "h_mean") for name in singles), *full_cells(rows[m, main])]
        for m in methods
    ]
    runs = [rows[method, main]["run"] for method in methods]
    return Table(f"Table 1: {scores[0]['title']}", header, body, notes(scores[0]), runs)


def table2(scores: list[Score], ablations: dict[str, Any]) -> Table:
    rows = table2_rows(scores, ablations)
    body = [[row["variant"], *full_cells(row)] for row in rows]
    title = f"Table 2: ablations of protocat, audio-visual, {scores[0]['title']}"
    header = ["Variant", "Base", "Novel", "H", "calibrated H"]
    return Table(title, header, body, notes(scores[0]), [row["run"] for row in rows])

"""Scores as rows of CSV files, and as tables in the paper's layout."""

from typing import Any

from pipeline_steps.publish.formats import Table
from pipeline_steps.publish.scores import Score
from pipeline_steps.specs.publish import Figures, TableSpec

SCORES = ("base", "novel", "h_mean", "h_mean_ci95", "h_mean_calibrated")
SETTING = ("ways", "shots", "episodes", "trainable")
PAPER = ("paper_base", "paper_novel", "paper_h_mean")
NOT_REPORTED = (None, None, None)
PAIRINGS = {
    "different": "An episode's supports and queries come from different people.",
    "same": "An episode's supports and queries come from one person.",
    "any": "An episode's supports and queries may come from the same people.",
}
SYNTHETIC = "The data is synthetic: these figures say nothing about real speech."


def row(score: Score, names: dict[str, Any], figures: Figures | None = None) -> dict[str, Any]:
    cells = score.select("corpus") | names | score.select(*SCORES, *SETTING)
    if figures:
        comparable = (score["ways"], score["shots"]) == (5, 1)
        cells |= dict(zip(PAPER, figures if comparable else NOT_REPORTED, strict=True))
    return cells | score.select("run")


def reported(score: Score, name: str, spec: TableSpec) -> Figures:
    """The paper's figures for the row of this name."""
    return spec.reported[score["corpus"]].get(f"{name}/{score['modality']}", NOT_REPORTED)


def table1_row(score: Score, spec: TableSpec) -> dict[str, Any]:
    return row(score, score.select("method", "modality"), reported(score, score["method"], spec))


def table2_rows(
    scores: list[Score], ablations: dict[str, Any], spec: TableSpec
) -> list[dict[str, Any]]:
    return [
        row(score, {"variant": variant}, reported(score, variant, spec))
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


def overlap_note(score: Score) -> str:
    """What the parts of each split have in common."""
    overlaps = {repeat["split"]: repeat["overlap"] for repeat in score.repeats}
    if not any(shares["all"] for shares in overlaps.values()):
        return "0% of held-out clips share a frame with a clip of another part."
    return " ".join(
        f"In split {split}, {shares['all']:g}% of held-out clips share a frame with a clip of "
        f"another part ({', '.join(f'{n}: {s:g}%' for n, s in shares.items() if n != 'all')})."
        for split, shares in overlaps.items()
    )


def notes(score: Score, spec: TableSpec) -> list[str]:
    over = f"{len(score.repeats)} repeats"
    if len(score.repeats) == 1:
        over = "episodes alone, which hides the variance between seeds and class splits"
    skipped = max(repeat["skipped"] for repeat in score.repeats)
    lines = [
        f"Percent; {score['ways']}-way {score['shots']}-shot; {score['episodes']} episodes. "
        f"± is a 95% interval over {over}. "
        "Calibrated: with a base/novel bias fitted on validation words.",
        f"{overlap_note(score)} {skipped} clips were skipped.",
    ]
    lines += dict.fromkeys(PAIRINGS[r["speakers"]] for r in score.repeats if r["speakers"])
    if score["synthetic"]:
        lines.append(SYNTHETIC)
    if spec.reported[score["corpus"]]:
        split = "the authors'" if all(r["published"] for r in score.repeats) else "not the authors'"
        lines.append(f"The paper's figures are in brackets. The split is {split}.")
    return lines + list(dict.fromkeys(note for r in score.repeats for note in r["notes"]))


def table1(scores: list[Score], spec: TableSpec) -> Table:
    """One corpus: H-means for single modalities, and everything for the main one."""
    rows = {(score["method"], score["modality"]): table1_row(score, spec) for score in scores}
    main = spec.main_modality
    singles = sorted({modality for _, modality in rows} - {main})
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
    return Table(f"Table 1: {scores[0]['title']}", header, body, notes(scores[0], spec), runs)


def table2(scores: list[Score], ablations: dict[str, Any], spec: TableSpec) -> Table:
    rows = table2_rows(scores, ablations, spec)
    body = [[row["variant"], *full_cells(row)] for row in rows]
    title = f"Table 2: ablations of protocat, audio-visual, {scores[0]['title']}"
    header = ["Variant", "Base", "Novel", "H", "calibrated H"]
    return Table(title, header, body, notes(scores[0], spec), [row["run"] for row in rows])

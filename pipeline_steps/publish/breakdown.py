"""Accuracy by word and by speaker. The queries of all episodes and repeats are pooled."""

import math
from collections import defaultdict
from dataclasses import replace
from typing import Any

import pyarrow as pa

from pipeline_steps.publish.formats import Table, cell_text, write_csv, write_layouts
from pipeline_steps.publish.scores import Score, gather, leading, ranked
from pipeline_steps.publish.tables import SYNTHETIC, by_corpus
from pipeline_steps.specs.publish import Breakdown, Report
from pipeline_steps.step import Step, run

COUNTS = ("queries", "right", "right_calibrated")
MOST_PRINTED = 40  # rows, which fit a page
Row = dict[str, Any]


def totals(score: Score, name: str) -> list[Row]:
    """The counts for each word or speaker, as `name` says, with base and novel words apart."""
    tallies = score.table("tallies.parquet")
    texts = {n: tallies[n].cast(pa.string()) for n in (name, "kind", "clip")}
    groups = pa.table(texts | {n: tallies[n] for n in COUNTS}).group_by([name, "kind"])
    summed = groups.aggregate([("clip", "count_distinct"), *((n, "sum") for n in COUNTS)])
    return summed.sort_by([(name, "ascending"), ("kind", "ascending")]).to_pylist()


def accuracy(counts: Row | None, suffix: str = "") -> float:
    return 100 * counts[f"right{suffix}_sum"] / counts["queries_sum"] if counts else math.nan


def sizes(*counts: Row) -> Row:
    return {
        "clips": sum(each["clip_count_distinct"] for each in counts),
        "queries": sum(each["queries_sum"] for each in counts),
    }


def by_word(score: Score) -> list[Row]:
    return [
        {"word": counts["word"], "kind": counts["kind"]}
        | sizes(counts)
        | {"accuracy": accuracy(counts), "accuracy_calibrated": accuracy(counts, "_calibrated")}
        for counts in totals(score, "word")
    ]


def by_speaker(score: Score, may_name: bool) -> list[Row]:
    """A licensed corpus may know its speakers by its clips' names, so they are numbered."""
    speakers: dict[str | None, dict[str, Row]] = defaultdict(dict)
    for counts in totals(score, "speaker"):
        speakers[counts["speaker"]][counts["kind"]] = counts
    rows = []
    for number, (name, kinds) in enumerate(speakers.items(), 1):
        is_hidden = name and score["licensed"] and not may_name
        row = {"speaker": f"speaker {number}" if is_hidden else name} | sizes(*kinds.values())
        for suffix in ("", "_calibrated"):
            base, novel = (accuracy(kinds.get(kind), suffix) for kind in ("base", "novel"))
            row |= {f"base{suffix}": base, f"novel{suffix}": novel}
            row[f"h_mean{suffix}"] = 2 * base * novel / (base + novel or 1)
        rows.append(row)
    return rows


def rows_of(score: Score, unit: str, spec: Breakdown | Report) -> list[Row]:
    return by_word(score) if unit == "word" else by_speaker(score, spec.show_licensed_crops)


def layout(scores: list[Score], unit: str, spec: Breakdown | Report) -> Table:
    """One corpus: the leading methods side by side, in the main modality, hardest first."""
    main = {s["method"]: s for s in scores if s["modality"] == spec.main_modality}
    methods = leading(ranked(scores, spec.main_modality))
    names, measures = ["word", "kind"], {"accuracy_calibrated": ""}
    if unit == "speaker":
        names, measures = ["speaker"], {"base_calibrated": " base", "novel_calibrated": " novel"}
    names += ["clips", "queries"]
    # Every method saw the same queries, so their rows line up.
    lines = [
        ([rows[0][name] for name in names], [row[name] for row in rows for name in measures])
        for rows in zip(*(rows_of(main[method], unit, spec) for method in methods), strict=True)
    ]

    def ease(values: list[float]) -> float:
        present = [value for value in values if not math.isnan(value)]
        return sum(present) / len(present)

    lines.sort(key=lambda line: ease(line[1]))
    notes = [
        "Percent of test queries, calibrated; hardest first. The methods are those that lead on "
        f"validation; by_{unit}.csv has every method. Queries repeat clips, so a row with few "
        "clips says little."
    ]
    if any(facts[0] is None for facts, _ in lines):
        notes.append("The row with no name has the clips whose speaker is not known.")
    if scores[0]["synthetic"]:
        notes.append(SYNTHETIC)
    return Table(
        f"By {unit}: accuracy for each {unit}, {spec.main_modality}, {scores[0]['title']}",
        [*map(str.capitalize, names), *(m + end for m in methods for end in measures.values())],
        [list(map(cell_text, facts + values)) for facts, values in lines],
        notes,
        [],
    )


def shortened(table: Table) -> Table:
    if len(table.rows) <= MOST_PRINTED:
        return table
    note = f"These are the first {MOST_PRINTED} of {len(table.rows)} rows."
    return replace(table, rows=table.rows[:MOST_PRINTED], notes=[note, *table.notes])


def breakdown(step: Step[Breakdown]) -> None:
    scores = gather(step.group("scores"))
    for unit in ("word", "speaker"):
        rows = []
        for score in scores:
            names, origin = score.select("corpus", "method", "modality"), score.select("run")
            rows += [names | row | origin for row in rows_of(score, unit, step.spec)]
        write_csv(step.out / f"by_{unit}.csv", rows)
        layouts = [shortened(layout(some, unit, step.spec)) for some in by_corpus(scores).values()]
        write_layouts(step.out / f"by_{unit}", layouts)


if __name__ == "__main__":
    run(breakdown)

"""Write one of the tables under results/, from finished runs."""

from typing import Any

from pipeline_steps.reporting import tables
from pipeline_steps.reporting.formats import write_csv, write_layouts
from pipeline_steps.reporting.scores import MEASURES, differences, gather, spread
from pipeline_steps.step import Step, run


def table1(step: Step) -> None:
    scores = gather(step.group("scores"))
    write_csv(step.out / "table1.csv", list(map(tables.table1_row, scores)))
    write_layouts(step.out / "table1", list(map(tables.table1, tables.by_corpus(scores).values())))
    write_csv(step.out / "spread.csv", list(map(spread, scores)))
    write_csv(step.out / "differences.csv", differences(scores))

    # For `dvc metrics` and `dvc plots`.
    metrics: dict[str, Any] = {}
    for score in scores:
        corpus = metrics.setdefault(score["corpus"], {"overlap": score["overlap"]})
        corpus.setdefault(score["method"], {})[score["modality"]] = {
            name: round(score[name], 2) for name in MEASURES
        }
    step.write_json("metrics.json", metrics)
    main = max((score["modality"] for score in scores), key=len)
    curves: dict[tuple[str, str], Any] = {(s["corpus"], s["method"]): [] for s in scores}
    for trained in reversed(step.group("trained")):
        curves[trained.name.split("/")[2], trained.settings["method"]] = trained.json(
            "curves.json"
        ).get(main, [])
    rows = [
        {"corpus": corpus, "method": method}
        | {name: epoch[name] for name in ("epoch", "loss", "base", "novel", "h_mean")}
        for (corpus, method), epochs in curves.items()
        for epoch in epochs
    ]
    write_csv(step.out / "curves.csv", rows)


def table2(step: Step) -> None:
    from pipeline_steps.reporting.report import figure3  # the other tables need no matplotlib

    scores, ablations = gather(step.group("ablations")), step.settings["ablations"]
    write_csv(step.out / "table2.csv", tables.table2_rows(scores, ablations))
    write_layouts(
        step.out / "table2",
        [tables.table2(some, ablations) for some in tables.by_corpus(scores).values()],
    )
    (step.out / "figure3.png").write_bytes(figure3(step.group("variants")))


def sweep(step: Step) -> None:
    rows = [tables.row(s, s.select("method", "modality")) for s in gather(step.group("sweeps"))]
    write_csv(step.out / "sweep.csv", rows)


def robustness(step: Step) -> None:
    rows = [
        tables.row(s, s.select("method", "modality", "condition"))
        for s in gather(step.group("stressed"))
    ]
    write_csv(step.out / "robustness.csv", rows)


def report(step: Step) -> None:
    from pipeline_steps.reporting.report import page

    roles = {name.partition("/")[0] for name in step.inputs}
    html = page({role: step.group(role) for role in sorted(roles)}, step.settings)
    (step.out / "report.html").write_text(html, encoding="utf-8")


WRITERS = {write.__name__: write for write in (table1, table2, sweep, robustness, report)}

if __name__ == "__main__":
    run(lambda step: WRITERS[step.settings["what"]](step))

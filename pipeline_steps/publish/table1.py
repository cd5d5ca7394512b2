"""Table 1 in three formats, its spreads and differences, and the files that DVC compares."""

from typing import Any

from pipeline_steps.publish import tables
from pipeline_steps.publish.formats import write_csv, write_layouts
from pipeline_steps.publish.scores import MEASURES, Score, differences, gather, spread
from pipeline_steps.specs.publish import Table1
from pipeline_steps.specs.train import MethodSpec
from pipeline_steps.step import Step, run

# Settings are chosen on validation, so it comes first, also where DVC sorts the names.
VALIDATION = "Validation"


def metrics(scores: list[Score]) -> dict[str, Any]:
    validation: dict[str, Any] = {}
    test: dict[str, Any] = {}
    for score in scores:
        corpus, method, modality = score.select("corpus", "method", "modality").values()
        validation.setdefault(corpus, {}).setdefault(method, {})[modality] = {
            name: round(score.validation(name), 2) for name in MEASURES
        }
        overlap = max(repeat["overlap"]["all"] for repeat in score.repeats)
        test.setdefault(corpus, {"overlap": overlap}).setdefault(method, {})[modality] = {
            name: round(score[name], 2) for name in MEASURES
        }
    return {VALIDATION: validation} | test


def curves(step: Step[Table1]) -> list[dict[str, Any]]:
    """Of the first repeat, in the main modality."""
    first: dict[tuple[str, str], Any] = {}
    for trained in step.group("trained"):
        epochs = trained.json("curves.json").get(step.spec.main_modality, [])
        first.setdefault((trained.corpus, trained.spec(MethodSpec).method), epochs)
    return [
        {"corpus": corpus, "method": method}
        | {name: epoch[name] for name in ("epoch", "loss", "base", "novel", "h_mean")}
        for (corpus, method), epochs in first.items()
        for epoch in epochs
    ]


def table1(step: Step[Table1]) -> None:
    scores, spec = gather(step.group("scores")), step.spec
    write_csv(step.out / "table1.csv", [tables.table1_row(score, spec) for score in scores])
    layouts = [tables.table1(some, spec) for some in tables.by_corpus(scores).values()]
    write_layouts(step.out / "table1", layouts)
    write_csv(step.out / "spread.csv", list(map(spread, scores)))
    write_csv(step.out / "differences.csv", differences(scores))
    step.write_json("metrics.json", metrics(scores))
    write_csv(step.out / "curves.csv", curves(step))


if __name__ == "__main__":
    run(table1)

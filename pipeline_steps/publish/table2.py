"""Table 2 and Figure 3: the ablations of `protocat`."""

from matplotlib.figure import Figure

from pipeline_steps.publish import figures, tables
from pipeline_steps.publish.formats import write_csv, write_layouts
from pipeline_steps.publish.scores import gather
from pipeline_steps.specs.publish import Table2
from pipeline_steps.specs.train import MethodSpec
from pipeline_steps.step import Step, run
from pipeline_steps.store.manifest import Result


def figure3(variants: list[Result], titles: dict[str, str]) -> Figure:
    """The first repeat of each corpus. `titles` is by corpus."""
    curves: dict[str, figures.Curves] = {}
    for variant in variants:
        if (side := variant.spec(MethodSpec).options.get("transform")) in ("novel", "base"):
            title = f"{titles[variant.corpus]}: {side} rows only"
            curves.setdefault(title, variant.json("curves.json")["audio-visual"])
    return figures.accuracy_curves("Transforming only novel or only base prototypes", curves, 2)


def table2(step: Step[Table2]) -> None:
    scores, spec = gather(step.group("ablations")), step.spec
    write_csv(step.out / "table2.csv", tables.table2_rows(scores, spec.ablations, spec))
    corpora = tables.by_corpus(scores).values()
    write_layouts(step.out / "table2", [tables.table2(s, spec.ablations, spec) for s in corpora])
    figure = figure3(step.group("variants"), {score["corpus"]: score["title"] for score in scores})
    figure.savefig(step.out / "figure3.png", dpi=100)


if __name__ == "__main__":
    run(table2)

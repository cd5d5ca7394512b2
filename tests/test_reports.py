import json
import re
import shutil
import subprocess

import pytest
from pipeline_steps.reporting import paper, tables
from pipeline_steps.reporting.formats import Table, write_layouts
from pipeline_steps.reporting.scores import Score

from protocat.config import CONDITIONS
from protocat.methods import ABLATIONS

ODD = "a_b & <c> | 100% $x^2$ {\\y} #~"


def test_everything_is_built_and_traceable(copy):
    copy.set(methods=["protocat", "protocat-robust"], modalities="audio-visual", tuning=2)
    copy.snakemake("all")
    assert [row["variant"] for row in copy.rows("results/table2.csv")] == list(ABLATIONS)
    assert len({row["run"] for row in copy.rows("results/table2.csv")}) == len(ABLATIONS) - 1
    assert [row["condition"] for row in copy.rows("results/robustness.csv")] == [*CONDITIONS] * 2
    assert {(row["ways"], row["shots"]) for row in copy.rows("results/sweep.csv")} == {
        ("2", "1"),
        ("2", "2"),
        ("3", "1"),
    }
    assert (copy / "results/figure3.png").read_bytes().startswith(b"\x89PNG")
    page = (copy / "results/report.html").read_text()
    assert all(
        link.startswith(("data:image/png", "#"))
        for link in re.findall(r'(?:src|href)="([^"]*)"', page)
    )
    assert set(re.findall(r'href="#([^"]*)"', page)) <= set(re.findall(r'id="([^"]*)"', page))
    assert "The data is synthetic" in page
    card = json.loads((copy / "results/models/demo/model.json").read_text())
    assert card["validation"][card["method"]] == max(card["validation"].values())
    assert " 0 problems" in copy.run("protocat", "verify")
    assert "Nothing to be done" in copy.snakemake("all")


def test_repeats_give_a_mean_and_a_spread(copy):
    copy.set(methods=["protonet"], modalities="audio", repeats=2)
    copy.snakemake()
    (row,), (spread,) = copy.rows(), copy.rows("results/spread.csv")
    each = list(map(float, spread["each_repeat"].split(";")))
    assert float(row["h_mean"]) == pytest.approx(sum(each) / 2, abs=0.011)
    assert (row["h_mean_ci95"], row["run"].count(";")) == (spread["ci95_over_repeats"], 1)
    assert len(list(copy.root.glob("data/shards/demo/*"))) == 2
    assert "over 2 repeats" in (copy / "results/table1.md").read_text()
    assert " 0 problems" in copy.run("protocat", "verify")


@pytest.mark.parametrize(
    ("corpus", "method", "shots", "expected"),
    [
        ("lrw", "protocat-released", 1, 92.13),
        ("lrw1000", "protocat-plus-released", 1, 43.88),
        ("lrw", "protocat", 1, None),
        ("lrw", "protocat-released", 5, None),
        ("grid", "protocat-released", 1, None),
    ],
)
def test_the_papers_figures_stand_only_beside_the_papers_experiment(
    corpus, method, shots, expected
):
    repeat = dict.fromkeys([*tables.SCORES, *tables.SETTING], 5) | {
        "run": "",
        "modality": "audio-visual",
    }
    score = Score([repeat | {"corpus": corpus, "method": method, "shots": shots}] * 2, [])
    assert tables.table1_row(score)["paper_h_mean"] == expected
    assert paper.table2("grid", "novel-only") == paper.NOTHING


def test_text_stays_text_in_markdown():
    assert (
        r"| a\_b \& \<c\> \| 100%"
        in Table("Table 1: x", ["a", "b"], [[ODD, "1"]], [], []).markdown()
    )


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles_whatever_the_text(tmp_path):
    write_layouts(
        tmp_path / "table",
        [Table(f"Table 1: {ODD}", [ODD, "H"], [["[a]", "1 ± 2"], [ODD, "3"]], [ODD], [])],
    )
    (tmp_path / "main.tex").write_text(
        r"\documentclass{article}\begin{document}\input{table}\end{document}"
    )
    done = subprocess.run(
        ["pdflatex", "-interaction=nonstopmode", "main"], cwd=tmp_path, capture_output=True
    )
    assert done.returncode == 0, done.stdout

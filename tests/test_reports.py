import base64
import json
import re
import shutil
import subprocess
from contextlib import chdir
from xml.etree import ElementTree

import numpy as np
import pytest

from pipeline_steps.corpora import CORPORA
from pipeline_steps.publish import figures, tables
from pipeline_steps.publish.formats import Table, write_layouts
from pipeline_steps.publish.scores import Score, leading, ranked
from pipeline_steps.specs.publish import Table1
from pipeline_steps.store.manifest import Result
from pipeline_steps.store.published import FILES
from protocat.config import CONDITIONS
from protocat.methods import ABLATIONS
from tests.commands import protocat
from tests.projects import ROOT

ODD = "a_b & <c> | 100% $x^2$ {\\y} #~"


def texts(svg):
    return [node.text for node in ElementTree.fromstring(svg).findall(".//{*}text")]


def pictures(page):
    found = re.findall(r'alt="([^"]*)" src="data:image/svg\+xml;base64,([^"]*)"', page)
    return {title: texts(base64.b64decode(content)) for title, content in found}


@pytest.mark.slow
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
        link.startswith(("data:image/", "#"))
        for link in re.findall(r'(?:src|href)="([^"]*)"', page)
    )
    assert set(re.findall(r'href="#([^"]*)"', page)) <= set(re.findall(r'id="([^"]*)"', page))
    assert "The data is synthetic" in page
    card = json.loads((copy / "results/models/demo/model.json").read_text())
    assert card["validation"][card["method"]] == max(card["validation"].values())
    assert " 0 problems" in copy.run("protocat", "verify")
    assert "Nothing to be done" in copy.snakemake("all")

    shutil.copytree(copy / "results/models/demo", copy / "my-model")
    copy.set(score_model="my-model")
    copy.snakemake("all")
    assert "Novel alone" in (copy / "results/report.html").read_text()
    copy.snakemake("--report", "packed.html")
    packed = (copy / "packed.html").read_text()
    names = [name for group in FILES.values() for name in group if name != "curves.csv"]
    for name in (name for name in names if name.endswith((".csv", ".png", ".html"))):
        caption = (ROOT / "workflow/report" / name).with_suffix(".rst").read_text()
        assert name in packed
        assert max(re.findall(r"[\w ]+", caption), key=len).strip() in packed


def test_the_page_copes_with_sound_alone_a_licence_and_any_word(copy, monkeypatch):
    copy.set(methods=["protonet"], modalities="audio")
    copy.make("runs", "sweep", "robustness")
    read = Result.json

    def altered(result, name):
        content = read(result, name)
        if name == "corpus.json":
            flawed = [{"clip": "secret", "cause": "is dark"}]
            content |= {"streams": ["audio"], "licensed": True, "flawed": flawed, "title": ODD}
        return {} if name == "curves.json" else content

    monkeypatch.setattr(Result, "json", altered)
    copy.make("report")
    page = (copy / "results/report.html").read_text()
    assert "a_b &amp; &lt;c&gt;" in page
    assert "By word" in page
    assert not re.findall("Mouth crops|secret|Pre-training|<c>", page)
    assert {"babble0", "covered-mouth"} & set(pictures(page)["Robustness"]) == {"babble0"}


def test_figures_bring_out_what_leads_on_validation_and_not_on_test():
    def score(method, validation):
        about = {"method": method, "modality": "audio", "title": "", "shots": 1}
        values = {"validation": {"h_mean_calibrated": validation}}
        return Score([about | values | {"h_mean_calibrated": 100 - validation}], [])

    names = ["last", "protocat", "fifth", "_d", "$c^$", "我的", "best"]
    scores = [score(name, number) for number, name in enumerate(names)]
    ranking = ranked(scores, "audio")
    assert leading(ranking) == ["best", "我的", "$c^$", "_d", "protocat"]
    shown = texts(figures.svg(figures.across(scores, "shots", ranking)))
    assert shown[-6:] == [*leading(ranking), "other methods"]


@pytest.mark.filterwarnings("error")
def test_words_in_a_figure_stay_text_in_any_script():
    words = ["你好", "مرحبا بك", "नमस्ते", ODD]
    shown = texts(figures.svg(figures.attention("", words, 1, {"audio": np.eye(4)})))
    assert [shown.count(word) for word in words] == [2] * 4


def test_repeats_give_a_mean_and_a_spread(copy):
    copy.set(methods=["protonet"], modalities="audio", repeats=2)
    copy.make("table1", "breakdown")
    (row,), (spread,) = copy.rows(), copy.rows("results/spread.csv")
    each = list(map(float, spread["each_repeat"].split(";")))
    assert float(row["h_mean"]) == pytest.approx(sum(each) / 2, abs=0.011)
    assert (row["h_mean_ci95"], row["run"].count(";")) == (spread["ci95_over_repeats"], 1)
    assert len(list(copy.root.glob("results/runs/demo/split-*"))) == 2
    assert sum(int(word["queries"]) for word in copy.rows("results/by_word.csv")) == 2 * 20 * 8
    assert "over 2 repeats" in (copy / "results/table1.md").read_text()
    with chdir(copy.root):
        assert " 0 problems" in protocat("verify")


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
    spec = Table1(main_modality="audio-visual", reported={corpus: CORPORA[corpus].reported})
    assert tables.table1_row(score, spec)["paper_h_mean"] == expected


def test_text_stays_text_in_markdown_and_latex():
    table = Table("Table 1: x", ["a", "b"], [[ODD, "1\n2"]], [], [])
    assert r"| a\_b \& \<c\> \| 100% \$x^2\$ {\\y} #\~ | 1 2 |" in table.markdown()
    assert r"a\_b \& \textless{}c\textgreater{} \textbar{} 100\% \$x" in table.latex()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles_whatever_the_text(tmp_path):
    write_layouts(
        tmp_path / "table",
        [
            Table(
                f"Table 1: {ODD}",
                [ODD, "H"],
                [["[a]", "1 ± 2"], [ODD, "3"], ["*", "=1+1"]],
                [ODD],
                [],
            )
        ],
    )
    (tmp_path / "main.tex").write_text(
        r"\documentclass{article}\begin{document}\input{table}\end{document}"
    )
    done = subprocess.run(
        ["pdflatex", "-interaction=nonstopmode", "main"], cwd=tmp_path, capture_output=True
    )
    assert done.returncode == 0, done.stdout

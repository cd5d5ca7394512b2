import json
import re
from collections import defaultdict
from contextlib import ExitStack, chdir
from types import SimpleNamespace

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch

from pipeline_steps.evaluate.predictions import Predictions
from pipeline_steps.publish import breakdown
from pipeline_steps.publish.formats import write_csv
from pipeline_steps.publish.scores import Score
from pipeline_steps.specs.publish import Breakdown
from protocat.config import EpisodeShape
from protocat.data.episodes import PADDING, Sampler
from protocat.evaluation.scoring import outcome_of
from tests.commands import protocat
from tests.projects import ROOT

WORDS = ["=1+1", "你好", "مرحبا", "a_b", "<i>"]


def records(folder, name, **where):
    rows = pq.read_table(folder / f"{name}.parquet").to_pylist()
    return [row for row in rows if where.items() <= row.items()]


def percent(queries, column="predicted", **where):
    right = [q[column] == q["word"] for q in queries if where.items() <= q.items()]
    return 100 * sum(right) / len(right)


def test_the_predictions_give_every_score_of_the_table_exactly(built):
    for row in built.rows():
        run = built / "results/runs" / row["run"]
        queries = records(run, "predictions", modality=row["modality"])
        case = json.loads((run / "scores.json").read_text())["cases"][queries[0]["case"]]
        scores = defaultdict(list)
        for episode in range(int(row["episodes"])):
            for end in ("", "_calibrated"):
                base, novel = (
                    percent(queries, f"predicted{end}", episode=episode, kind=kind)
                    for kind in ("base", "novel")
                )
                scores[f"base{end}"].append(base)
                scores[f"novel{end}"].append(novel)
                scores[f"h_mean{end}"].append(base and 2 * base * novel / (base + novel))
        for name in ("base", "novel", "h_mean", "h_mean_calibrated"):
            assert np.mean(scores[name]) == case[name]
            assert f"{case[name]:.2f}" == row[name]
        base_words = {query["word"] for query in queries if query["kind"] == "base"}
        for query in queries:
            assert (query["predicted"] in base_words) == (query["margin"] >= 0)
            assert query["clip"].startswith(query["word"])


@pytest.fixture
def scored(tmp_path):
    """Two base words and three novel ones, one of them short of clips, said by three people."""
    rng, labels = np.random.default_rng(0), np.repeat(range(5), [6, 6, 9, 9, 3])
    columns = {
        "id": np.array([f"secret/{n}" for n in range(len(labels))]),
        "speaker": np.array([("secret-a", "secret-b", None)[n % 3] for n in range(len(labels))]),
    }
    split = SimpleNamespace(
        words=WORDS, base=2, labels=lambda part: labels, column=lambda part, name: columns[name]
    )
    draw = Sampler(labels, 2, EpisodeShape(2, 2, 4), "test").draw(30, rng)
    outcome = outcome_of(torch.from_numpy(rng.normal(size=(*draw.targets.shape, 4))), draw)
    case = {"case": 0, "modality": "audio", "condition": "clean", "ways": 2, "shots": 2}
    with ExitStack() as files:
        Predictions(split, tmp_path, files).add(case | {"bias": 0.5}, outcome)
    about = {"method": "mine", "title": "Mine", "synthetic": False, "licensed": False}
    repeat = case | about | {"validation": {"h_mean_calibrated": 1}}
    return Score([repeat], [], [SimpleNamespace(file=tmp_path.joinpath)]), draw


def test_each_episode_lists_its_supports_and_no_padding(scored, tmp_path):
    _, draw = scored
    assert (draw.targets == PADDING).any()
    for episode in (0, 17, 29):
        asked = draw.query[episode][draw.targets[episode] != PADDING]
        for name, rows in {"supports": draw.support[episode], "predictions": asked}.items():
            clips = [row["clip"] for row in records(tmp_path, name, episode=episode)]
            assert sorted(clips) == sorted(f"secret/{row}" for row in rows)


def test_accuracy_by_word_and_by_speaker_is_that_of_their_queries(scored, tmp_path):
    score, queries = scored[0], records(tmp_path, "predictions")
    words, speakers = breakdown.by_word(score), breakdown.by_speaker(score, may_name=False)
    assert {row["word"] for row in words} == set(WORDS)
    for row in words:
        assert row["accuracy"] == percent(queries, word=row["word"])
        assert row["accuracy_calibrated"] == percent(
            queries, "predicted_calibrated", word=row["word"]
        )
        assert row["clips"] == len({q["clip"] for q in queries if q["word"] == row["word"]})
    assert [row["speaker"] for row in speakers] == ["secret-a", "secret-b", None]
    for row in speakers:
        assert row["base"] == percent(queries, speaker=row["speaker"], kind="base")
        assert row["novel_calibrated"] == percent(
            queries, "predicted_calibrated", speaker=row["speaker"], kind="novel"
        )
    twice = breakdown.by_word(Score(score.repeats * 2, [], score.runs * 2))
    assert twice == [row | {"queries": 2 * row["queries"]} for row in words]


@pytest.mark.parametrize("allowed", [False, True])
def test_a_licensed_corpus_names_nobody_unless_allowed(scored, allowed):
    score, spec = scored[0], Breakdown(main_modality="audio", show_licensed_crops=allowed)
    score.repeats[0]["licensed"] = True
    shown = breakdown.layout([score], "speaker", spec), breakdown.rows_of(score, "speaker", spec)
    assert [("secret" in str(each)) for each in shown] == [allowed] * 2


def test_words_stay_text_in_a_spreadsheet(tmp_path):
    texts = ["=1+1", "+1", "-x", "@x", "\t=x", "a=b", "你好"]
    write_csv(tmp_path / "t.csv", [{"word": text, "gap": -1.0} for text in texts])
    expected = ["'=1+1", "'+1", "'-x", "'@x", "'\t=x", "a=b", "你好"]
    lines = ["\ufeffword,gap", *(f"{text},-1.00" for text in expected)]
    assert (tmp_path / "t.csv").read_text("utf-8").splitlines() == lines


def test_the_tables_by_word_are_verified_and_withdrawn_like_any_other(copy):
    assert copy.make("breakdown") == {"breakdown"}
    assert len(copy.rows("results/by_word.csv")) == 8 * len(copy.rows())
    with chdir(copy.root):
        assert " 0 problems" in protocat("verify")
        (copy / "results/by_speaker.md").write_text("99.99")
        assert "by_speaker.md: is not as the pipeline" in protocat("verify", fails=True)
    copy.make("breakdown")
    copy.make("table1", methods="protonet")
    assert not list(copy.root.glob("results/by_*"))


def test_the_example_in_the_docs_prints_the_tables_first_row(built, capsys):
    pytest.importorskip("pandas")
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/analysis.md").read_text(), re.S)
    with chdir(built.root):
        exec(example, {})
    printed = dict(re.findall(r"^(base|novel) +([\d.]+)$", capsys.readouterr().out, re.M))
    assert {k: f"{float(v):.2f}" for k, v in printed.items()} == {
        kind: built.rows()[0][kind] for kind in ("base", "novel")
    }

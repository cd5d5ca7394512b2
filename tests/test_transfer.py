import html
import io
import json
import shutil
from contextlib import chdir
from types import SimpleNamespace

import numpy as np
import pyarrow.parquet as pq
import pytest

from pipeline_steps.evaluate.score_model import FittedClips
from pipeline_steps.store.hashing import digest
from pipeline_steps.store.shards import ShardSet
from pipeline_steps.store.starting_model import speaker_mark, word_mark
from protocat.errors import InputError
from protocat.media.clip import from_jpeg, to_jpeg, to_wav
from protocat.recognition.bundle import Bundle
from tests.commands import protocat
from tests.projects import Project

TRANSFER = "results/transfer.csv"
SCORES = ("modality", "base", "novel", "h_mean", "h_mean_ci95", "h_mean_calibrated")


@pytest.fixture(scope="module")
def exported(built, tmp_path_factory):
    project = Project(shutil.copytree(built.root, tmp_path_factory.mktemp("model") / "project"))
    project.set(methods=["protocat"])
    project.make("model")
    return project / "results/models/demo"


@pytest.fixture
def scoring(copy, exported):
    shutil.copytree(exported, copy / "my-model")
    copy.set(score_model="my-model")
    return copy


def edit(project, also_seen=(), **changes):
    """Change the model's card, and what it says that it was trained on."""
    card, seen = (project / "my-model" / name for name in ("model.json", "seen.json"))
    marks = json.loads(seen.read_text())
    marks["train"] += also_seen
    seen.write_text(json.dumps(marks))
    card.write_text(json.dumps(json.loads(card.read_text()) | changes | {"seen": digest(marks)}))


def queries(project):
    run = project / "results/runs" / project.rows(TRANSFER)[0]["run"]
    return pq.read_table(run / "predictions.parquet").to_pylist()


def test_on_its_own_corpus_a_model_gets_its_row_of_the_table_and_nothing_is_trained(scoring):
    expected = [[row[n] for n in SCORES] for row in scoring.rows() if row["method"] == "protocat"]
    scoring.set(pretrain={"epochs": 99})
    output = scoring.snakemake(TRANSFER)
    assert "rule score_model:" in output
    assert "train" not in output.replace("trained on synthetic", "")
    assert [[row[name] for name in SCORES] for row in scoring.rows(TRANSFER)] == expected
    with chdir(scoring.root):
        assert "transfer.csv: demo protocat audio <- " in protocat("verify", "--trace")
    assert "transfer" in [job.rule for job in scoring.plan().target("all")]


def test_the_key_follows_the_models_content_and_not_its_place(scoring):
    scoring.make("transfer", modalities="audio")
    shutil.copytree(scoring / "my-model", scoring / "moved")
    assert not scoring.make("transfer", modalities="audio", score_model="moved")
    edit(scoring, crop={"width": 2.0, "landmarks": None})
    assert "score_model" in scoring.make("transfer", modalities="audio")
    assert "eye spans" not in scoring.rows(TRANSFER)[0]["notes"]
    scoring.make("transfer", modalities="video")
    assert "1.3 eye spans wide, but the model's were 2" in scoring.rows(TRANSFER)[0]["notes"]


def test_with_no_known_word_there_is_no_base_accuracy(scoring):
    edit(scoring, words=list("abcde"))
    scoring.make("transfer", modalities="audio")
    (row,) = scoring.rows(TRANSFER)
    assert {row[n] for n in ("base", "h_mean", "h_mean_ci95", "h_mean_calibrated")} == {""}
    right = [query["predicted"] == query["word"] for query in queries(scoring)]
    assert row["novel"] == f"{100 * np.mean(right):.2f}"
    assert float(row["novel_alone"]) > float(row["novel"])
    assert {query["kind"] for query in queries(scoring)} == {"novel"}


def test_nothing_that_the_model_saw_is_held_out(scoring):
    scoring.make("transfer", modalities="audio")
    before = queries(scoring)
    word = next(query["word"] for query in before if query["kind"] == "novel")
    clip = next(query["clip"] for query in before if query["kind"] == "base")
    index = pq.read_table(scoring.one("data/shards/demo/*/index.parquet")).to_pylist()
    edit(scoring, [word_mark(word), *(row["content"] for row in index if row["id"] == clip)])
    scoring.make("transfer", modalities="audio")
    expected = {query["clip"] for query in before if query["word"] != word} - {clip}
    assert {query["clip"] for query in queries(scoring)} == expected
    assert "6 test clips were left out" in scoring.rows(TRANSFER)[0]["notes"]
    with pytest.raises(InputError, match="2 test words are new to my-model.*3 ways"):
        scoring.make("transfer", ways=3)


def test_a_speaker_whom_the_model_heard_is_not_held_out(scoring, monkeypatch):
    index, file = pq.read_table(scoring.one("data/shards/demo/*/index.parquet")), io.BytesIO()
    speakers = [f"<said {clip}>" for clip in index["id"].to_pylist()]
    pq.write_table(index.drop_columns("speaker").append_column("speaker", [speakers]), file)
    monkeypatch.setattr(ShardSet, "index", pq.ParquetFile(file))
    scoring.set(methods=["protonet"], modalities="audio")
    scoring.make("transfer")
    heard, *others = {query["speaker"]: None for query in queries(scoring)}
    edit(scoring, [speaker_mark("demo", heard)])
    scoring.make("transfer", "report")
    assert {query["speaker"] for query in queries(scoring)} == set(others)
    page = (scoring / "results/report.html").read_text()
    assert "1 test clips were left out" in page
    assert f"<td>{html.escape(heard)}</td>" in page.partition("By speaker")[2]


def test_a_model_that_cannot_be_scored_is_refused_before_any_work(scoring):
    edit(scoring, heads={"audio": {}})
    for message, settings in {
        "takes audio, but .* give video": {"modalities": "video"},
        "score_model: nowhere is not a model": {"score_model": "nowhere"},
        "Name a copy": {"score_model": "results/models/demo"},
    }.items():
        with pytest.raises(InputError, match=message):
            scoring.plan(**settings)


@pytest.mark.parametrize(
    ("frames", "late", "kept"),
    [(33, 0, range(2, 31)), (25, 0, range(-2, 27)), (29, 13, range(29))],
)
def test_clips_of_another_length_are_centred_with_sound_and_picture_in_step(
    exported, frames, late, kept
):
    """The model takes 29 frames. `late` is the frame at which the corpus's sound starts."""
    video = np.arange(0, 7 * frames, 7, np.uint8)[:, None, None] + np.zeros((96, 96), np.uint8)
    audio = np.arange(late + 1, frames + 1).repeat(640)
    stored = {"video": to_jpeg(video), "audio": to_wav(audio)}
    split = SimpleNamespace(
        frames=frames,
        rows=lambda part: np.arange(1),
        about={"sound": {"first_frame": late, "frames": frames - late}},
        shards=SimpleNamespace(about={"samples": len(audio)}, read=lambda row, s: stored[s]),
    )
    picture, sound = (FittedClips(split, "test", s, Bundle(exported)).clip(0) for s in stored)
    assert np.array_equal(picture, from_jpeg(stored["video"]).take(kept, axis=0, mode="clip"))
    assert sound[: 29 * 640 : 640].tolist() == [n + 1 if late <= n < frames else 0 for n in kept]

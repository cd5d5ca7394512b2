"""The `folder` corpus: training on a user's own recordings."""

import json
import shutil

import pyarrow.parquet as pq
import pytest

from tests.projects import TINY, Project, rules_run
from tests.recordings import ffmpeg, write_take

# Names that people might give their folders and files.
WORDS = ["no", "thank you", "a_b & <c>", "=1+1", "naïve", "$x^$", "please"]
TAKES = ["1", "take 1.0", "2", "-3", "4"]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    settings = TINY | {
        "preset": "folder",
        "methods": ["protonet"],
        "folder": {"clip_frames": 9},
        "sweep": {"ways": 2},
    }
    project = Project.create(tmp_path_factory.mktemp("folder") / "my words", settings)
    for word in WORDS:
        for seed, take in enumerate(TAKES):
            write_take(project / "data/raw/folder" / word / f"{take}.mp4", word, seed)
    project.snakemake("results/models/folder/model.json")
    return project


@pytest.fixture
def model(trained, tmp_path):
    return shutil.copytree(trained / "results/models/folder", tmp_path / "my model")


def test_every_clip_of_a_users_folder_is_read_once_with_its_word(trained):
    index = pq.read_table(trained.one("data/shards/folder/*/index.parquet")).to_pylist()
    assert sorted(clip["word"] for clip in index) == sorted(WORDS * 5)
    assert len({clip["key"] for clip in index}) == 35


def test_a_folders_key_follows_its_clips_and_survives_their_absence(trained, tmp_path):
    copy = Project(shutil.copytree(trained.root, tmp_path / "copy"))
    key = copy.plan().shards[0].key
    (copy / "data/raw/folder").rename(copy / "away")
    assert copy.plan().shards[0].key == key
    (copy / "away").rename(copy / "data/raw/folder")
    (copy / "data/raw/folder/no/4.mp4").unlink()
    assert copy.plan().shards[0].key != key


def test_training_can_start_from_a_models_encoders(trained, model, tmp_path):
    copy = Project(shutil.copytree(trained.root, tmp_path / "copy"))
    copy.set(
        start_from=str(model), pretrain={"epochs": 0}, audio={"widths": [3]}, modalities="audio"
    )
    assert "pretrain" in rules_run(copy.snakemake())
    first = trained.plan().runs[0].folder / "scores.json"
    assert (
        copy.rows()[0]["h_mean"]
        == f"{json.loads((trained / first).read_text())['cases'][0]['h_mean']:.2f}"
    )


@pytest.mark.slow
def test_the_report_shows_odd_words_as_text(trained, tmp_path):
    copy = Project(shutil.copytree(trained.root, tmp_path / "copy"))
    copy.set(modalities="audio-visual", robustness={"conditions": "clean"})
    copy.snakemake("results/report.html")
    page = (copy / "results/report.html").read_text()
    assert "a_b &amp; &lt;c&gt;" in page
    assert "<c>" not in page


def test_what_a_starting_model_has_seen_is_never_held_out(trained, model, tmp_path):
    copy = trained.copied(tmp_path / "copy")
    before, _ = copy.split()
    for word in ("another", "and one more"):
        for seed, take in enumerate(TAKES):
            write_take(copy / "data/raw/folder" / word / f"{take}.mp4", word, seed)
    # Neither another crop nor other names may hide a recording.
    for path in list(copy.root.glob("data/raw/folder/*/*")):
        path.rename(path.with_name(f"renamed {path.name}"))
    copy.set(start_from=str(model), crop=1.1)
    order = ["train", "val", "test"]
    clips = {row["id"]: order.index(row["part"]) for row in before}
    words = {row["word"]: order.index(row["part"]) if row["novel"] else 0 for row in before}
    for number in range(4):
        copy.make("split", split=number)
        rows, about = copy.split(split=number)
        assert (len(rows), about["left_out"]) == (45, [])
        for row in rows:
            place = order.index(row["part"])
            assert place <= clips.get(row["id"].replace("renamed ", ""), 2)
            assert not row["novel"] or place <= words.get(row["word"], 2)


def test_another_class_split_leaves_out_the_words_that_the_starting_model_knows(copy, tmp_path):
    copy.set(methods="protonet", modalities="audio")
    copy.make("model")
    model = shutil.copytree(copy / "results/models/demo", tmp_path / "model")
    known = set(json.loads((model / "model.json").read_text())["words"])
    copy.make("split", split=2)
    assert known & {row["word"] for row in copy.split(split=2)[0] if row["novel"]}
    copy.make("split", split=2, start_from=str(model))
    rows, about = copy.split(split=2, start_from=str(model))
    assert not known & {row["word"] for row in rows if row["novel"]}
    assert "as the starting model has seen them" in about["notes"][0]
    # It has no encoder for video, which the other targets would need.
    assert "pretrain" in copy.due("all", "--config", f"start_from={model}")


def test_takes_in_subfolders_and_other_containers_are_read_and_the_rest_is_named(trained, tmp_path):
    copy = trained.copied(tmp_path / "copy")
    raw = copy / "data/raw/folder"
    for path in list(raw.glob("*/*")):
        (path.parent / "me").mkdir(exist_ok=True)
        path.rename(path.parent / "me" / path.name)
    ffmpeg("-i", write_take(tmp_path / "new.mp4", "no", 9), "-c", "copy", raw / "no/me/new.ts")
    (raw / "no/take.xyz").touch()
    (raw / "stray.mp4").touch()
    output = copy.snakemake("shards")
    assert (
        "Not read as recordings: data/raw/folder/no/take.xyz, data/raw/folder/stray.mp4" in output
    )
    index = pq.read_table(copy / copy.plan().shards[0].folder / "index.parquet").to_pylist()
    assert (len(index), {clip["speaker"] for clip in index}) == (36, {"me"})


def test_the_saved_fingerprint_serves_only_where_the_folder_is_absent(trained, tmp_path):
    copy = trained.copied(tmp_path / "copy")
    for path in list(copy.root.glob("data/raw/folder/*/*")):
        path.rename(path.with_suffix(".xyz"))
    assert "holds no recording of a word" in copy.snakemake("model", fails=True)
    assert "holds no recording of a word" in copy.protocat("verify", fails=True)

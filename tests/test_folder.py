"""The `folder` corpus: training on a user's own recordings."""

import json
import shutil

import pyarrow.parquet as pq
import pytest

from tests.projects import TINY, Project, rules_run
from tests.recordings import write_take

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

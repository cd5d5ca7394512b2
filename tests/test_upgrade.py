"""A working folder that 0.2.0 made, upgraded by the changelog's steps."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from protocat.recognition import Recogniser
from tests.projects import CROPPING, ROOT, TABLE, TINY, TRAINING, Project, rules_run
from tests.recordings import write_take

RELEASE = "b32552a"
SETTINGS = TINY | {"methods": ["protocat", "protocat-robust"], "modalities": ["audio"]}
SETTINGS["audio"] = {"widths": [8], "hidden": 4}  # 0.2.0 has no other model to choose
STEPS = re.search(r"```sh\n(.*?)```", (ROOT / "CHANGELOG.md").read_text(), re.DOTALL)[1]


@pytest.fixture(scope="module")
def old_code(tmp_path_factory):
    """The environment in which commands run 0.2.0."""
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs git's history")
    folder = tmp_path_factory.mktemp("release")
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    return os.environ | {"PYTHONPATH": str(folder)}


def old_folder(root, settings, old_code):
    root.mkdir()
    Project(root).run(sys.executable, "-m", "pipeline_steps.cli", "init", ".", env=old_code)
    Project(root).write_params(settings)
    return Project(root)


@pytest.fixture(scope="module")
def released(old_code, tmp_path_factory):
    project = old_folder(tmp_path_factory.mktemp("old") / "a project", SETTINGS, old_code)
    project.snakemake(TABLE, "results/models/demo/model.json", env=old_code)
    shutil.rmtree(project / "data/raw")
    return project


@pytest.fixture
def old(released, tmp_path):
    return released.copied(tmp_path / "old")


def test_until_it_is_upgraded_it_verifies_and_a_run_says_what_to_do(old):
    assert "2 rows: 0 problems" in old.protocat("verify", "--trace")
    assert "Run `protocat upgrade`" in old.snakemake(fails=True)
    old.protocat("upgrade")
    assert "made by 0.2.0, and has not been kept" in old.snakemake(TABLE, "--dry-run")


def test_its_shards_and_trained_runs_give_the_same_table_with_no_raw_data(old):
    scores, runs = old.scores(), old.runs()
    stored = {path: path.read_bytes() for path in old.root.glob("[dr]*/[sr]*/demo/*/*")}
    old.run("bash", "-ec", STEPS)
    assert not rules_run(old.snakemake()) & (CROPPING | TRAINING)
    assert old.scores() == scores
    assert old.runs() > runs
    assert {path: path.read_bytes() for path in stored} == stored
    assert re.search(r"encoder-audio.*kept on", old.protocat("verify", "--trace"))
    assert not old.make("model", "sweep") & (CROPPING | TRAINING)
    assert old.make(meta={"epochs": 1}) & (CROPPING | TRAINING) == {"metatrain"}


def test_dvc_deletes_nothing_that_it_used_to_own_and_a_clone_finds_the_kept_runs(
    old, old_code, tmp_path
):
    old.run("dvc", "remote", "add", "--default", "lab", tmp_path / "remote")
    old.run("dvc", "repro", env=old_code)
    old.commit()
    runs, shards = old.runs(), old.one("data/shards/demo/*")
    old.run("bash", "-ec", STEPS)
    assert not rules_run(old.run("dvc", "repro")) & (CROPPING | TRAINING)
    old.commit()
    for command in ("push", "checkout", "pull --force"):
        old.run("dvc", *command.split())
    assert old.runs() > runs
    assert (shards / "train-0000.tar").exists()
    subprocess.run(["git", "clone", "--quiet", old.root, tmp_path / "clone"], check=True)
    clone = Project(tmp_path / "clone")
    clone.run("dvc", "pull")
    assert not clone.make(shots=2) & (CROPPING | TRAINING)


def test_its_bundle_still_learns_words_and_starts_a_model(old, tmp_path, monkeypatch):
    model = shutil.copytree(old / "results/models/demo", tmp_path / "my model")
    Recogniser(model, "opencv").enroll("hello", write_take(tmp_path / "a.mp4", "hello"))
    assert Recogniser(model).words() == {"hello": 1}
    old.run("bash", "-ec", STEPS)
    scores = old.scores()
    monkeypatch.delattr("protocat.methods.dropout.Dropout.forward")  # 0.2.0 drew torch's masks
    old.make(start_from=str(model), pretrain={"epochs": 0})
    assert old.scores() == scores


@pytest.mark.slow
@pytest.mark.parametrize("has_copies", [False, True])
def test_a_folders_runs_are_kept_unless_its_split_leaked(old_code, tmp_path, has_copies):
    settings = SETTINGS | {"preset": "folder", "methods": "protonet"}
    old = old_folder(tmp_path / "old", settings, old_code)
    for word in "abcdef":
        for take in range(4):
            path = write_take(old / "data/raw/folder" / word / f"{take}.mp4", word, take)
            if has_copies:
                shutil.copy(path, path.with_stem(f"{take} copy"))
    old.snakemake(env=old_code)
    old.set(landmarks="opencv", audio={"model": "resnet"})  # as the changelog says
    assert ("are not kept" in old.run("bash", "-ec", STEPS)) == has_copies
    ran = old.make()
    assert not ran & CROPPING
    assert bool(ran & TRAINING) == has_copies
    shutil.rmtree(old / "data/raw")
    assert old.make() == set()

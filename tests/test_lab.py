"""Sharing, with real git, DVC and Snakemake. The commands are those of docs/lab.md."""

import os
import re
import shutil
import subprocess

import pytest
from moto.server import ThreadedMotoServer

from tests.corpora import LRW, lrw_folder
from tests.projects import CROPPING, ROOT, TABLE, TRAINING, Project, rules_run

SHARE, PULL_SHARDS, PULL_ALL, EXPERIMENT, WITHDRAW = re.findall(
    r"```sh\n(.*?)```", (ROOT / "docs/lab.md").read_text(), re.DOTALL
)


def documented(commands, project, **variables):
    return project.run("bash", "-ec", commands, env=os.environ | variables)


def clone(origin, folder):
    subprocess.run(["git", "clone", "--quiet", origin.root, folder], check=True)
    return Project(folder)


def contents(folder):
    return {path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def origin(built, tmp_path_factory):
    """A finished folder that has been committed and pushed."""
    folder = tmp_path_factory.mktemp("lab")
    project = built.copied(folder / "origin")
    assert rules_run(documented(SHARE, project, REMOTE=str(folder / "the remote"))) == set()
    return project


@pytest.fixture
def colleague(origin, tmp_path):
    return clone(origin, tmp_path / "b's folder")


def test_after_repro_only_the_check_on_the_raw_data_is_left(origin, built):
    assert origin.rows() == built.rows()
    assert origin.run("git", "status", "--porcelain") == ""
    assert origin.run("dvc", "status").split() == ["raw:", "always", "changed"]
    assert "snakemake" not in origin.run("dvc", "repro")
    assert origin.run("git", "status", "--porcelain") == ""


def test_a_colleague_trains_on_pulled_shards_and_a_later_pull_keeps_both_sets(origin, colleague):
    colleague.set(split=5, methods="protonet", modalities="audio")
    ran = rules_run(documented(PULL_SHARDS, colleague))
    assert "pretrain" in ran
    assert not ran & CROPPING
    own = colleague.runs()
    colleague.run("git", "checkout", "--", ".")
    documented(PULL_ALL, colleague)
    assert colleague.runs() == own | origin.runs()
    assert (colleague / TABLE).read_text() == (origin / TABLE).read_text()
    assert not (colleague / "data/raw").exists()


def test_a_reader_needs_no_training_and_a_dry_run_knows_it(origin, colleague):
    assert "pretrain" in colleague.due()
    colleague.run("dvc", "pull")
    before = colleague.snapshot()
    assert colleague.due() == set()
    assert " 0 problems" in colleague.protocat("verify")
    assert colleague.snapshot() == before
    assert not rules_run(colleague.snakemake(TABLE, "--config", "shots=2")) & (CROPPING | TRAINING)


def test_no_dvc_command_deletes_a_run(origin, tmp_path):
    project = origin.copied(tmp_path / "mine")
    project.make(seed=1, methods="protonet", modalities="audio")
    runs = project.runs()
    output = documented(EXPERIMENT, project)
    assert not rules_run(output) & (CROPPING | TRAINING)
    assert {row["shots"] for row in project.rows()} == {"2"}
    assert (
        0 < output.index("Validation.demo.protocat.audio.") < output.index(" demo.protocat.audio.")
    )
    plots = (project / "dvc_plots/index.html").read_text()
    assert all(name in plots for name in ("Base against novel", "Validation H-mean", "protocat"))
    assert project.runs() > runs
    runs = project.runs()
    project.run("git", "checkout", "--", ".")
    for command in ("checkout", "pull --force", "gc --workspace --force"):
        project.run("dvc", *command.split())
        assert project.runs() == runs
    assert " 0 problems" in project.protocat("verify")


def test_an_experiment_in_a_temporary_copy_is_refused_at_once(origin, tmp_path):
    project = origin.copied(tmp_path / "mine")
    output = project.run("dvc", "exp", "run", "--temp", "-S", "shots=2", fails=True)
    assert "Use plain `dvc exp run`" in output
    assert rules_run(output) == set()


def test_repro_clears_what_git_has_left_from_another_experiment(origin, tmp_path):
    project = origin.copied(tmp_path / "mine")
    project.make("table1", "sweep", shots=2)
    project.run("git", "checkout", "--", ".")
    project.run("dvc", "repro")
    assert not (project / "results/sweep.csv").exists()
    assert " 0 problems" in project.protocat("verify")


def test_superseded_shards_are_not_pushed_and_can_be_withdrawn_everywhere(project, tmp_path):
    project.set(methods="protonet", modalities="audio")
    project.make("shards")
    old = project.one("data/shards/demo/*/clips-0000.tar").read_bytes()
    project.set(crop=1.2)
    project.make()
    documented(SHARE, project, REMOTE=str(remote := tmp_path / "remote"))
    (pushed,) = {path.read_bytes() for path in project.root.glob("data/shards/*/*/*.tar")} - {old}
    assert pushed in contents(remote)
    assert old not in contents(remote)
    project.set(crop=1.3)
    project.make()
    documented(f"yes | (\n{WITHDRAW})", project)
    assert not {old, pushed} & (contents(remote) | contents(project.root))
    assert project.one("data/shards/demo/*/clips-0000.tar").read_bytes() in contents(remote)


def test_git_takes_no_recording_model_or_weights_whatever_they_are_called(project):
    private = "hello.mp4 takes/a.MOV voice weights/x.pth lists/train.csv my-model/model.json"
    private += " my-model/words.safetensors mouth.npz report.html results/report.html data/a.md"
    for name in [*private.split(), "methods/mine.py", "presets/mine.yaml", "notes.md"]:
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_text("x")
    project.commit()
    tracked = set(project.run("git", "ls-files").split())
    assert not tracked & set(private.split())
    assert {"methods/mine.py", "presets/mine.yaml", "notes.md", "params.yaml"} < tracked


def test_a_read_only_folder_of_shards_serves_as_it_is(built, project, tmp_path):
    common = shutil.copytree(built / "data/shards", tmp_path / "common shards")
    subprocess.run(["chmod", "-R", "a-w", common], check=True)
    before = {path: path.stat().st_mtime_ns for path in common.rglob("*")}
    project.set(shared_shards=str(common))
    assert not project.due() & CROPPING
    project.make()
    assert project.rows() == built.rows()
    assert {path: path.stat().st_mtime_ns for path in common.rglob("*")} == before
    assert " 0 problems" in project.protocat("verify")


def test_licensed_shards_reach_dvc_only_on_request_and_a_new_crop_needs_the_raw_data(project):
    lrw_folder(project / "data/raw/lrw")
    project.set(corpora="lrw", lrw=LRW)
    project.make("shards")
    tar = project.one("data/shards/lrw/*/clips-0000.tar").read_bytes()
    project.run("dvc", "repro", "shards")
    assert tar not in contents(project / ".dvc") | contents(project / "data/dvc")
    project.set(share_licensed=True)
    project.run("dvc", "repro", "shards")
    assert tar in contents(project / ".dvc")

    shutil.rmtree(project / "data/raw/lrw")
    output = project.snakemake("shards", "--config", "crop=1.2", fails=True)
    assert "these shards need the raw data" in output
    assert project.due("shards") == set()


@pytest.mark.slow
def test_s3_serves_as_a_remote(copy, tmp_path, monkeypatch):
    import boto3

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    settings = {
        "ACCESS_KEY_ID": "test",
        "SECRET_ACCESS_KEY": "test",
        "DEFAULT_REGION": "us-east-1",
        "EC2_METADATA_DISABLED": "true",
        "ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
    }
    for name, value in settings.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    try:
        boto3.client("s3").create_bucket(Bucket="lab")
        documented(SHARE, copy, REMOTE="s3://lab/protocat")
        reader = clone(copy, tmp_path / "reader")
        assert rules_run(documented(PULL_ALL, reader)) == set()
    finally:
        server.stop()
    assert reader.runs() == copy.runs()

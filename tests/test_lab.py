"""Sharing, with real git, DVC and Snakemake. The commands are those of docs/lab.md."""

import json
import os
import re
import shutil
import subprocess

import pytest
from moto.server import ThreadedMotoServer

from tests.corpora import LRW, lrw_folder
from tests.projects import ROOT, TABLE, TINY, Project, rules_run

PREPARATION = {"acquire", "clip_table", "write_shards"}
AUTHOR = {
    f"GIT_{role}_{part}": "test" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")
}
BLOCKS = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/lab.md").read_text(), re.DOTALL)


def documented(number, project, **variables):
    return project.run("bash", "-ec", BLOCKS[number], env=os.environ | AUTHOR | variables)


def clone(origin, folder):
    subprocess.run(["git", "clone", "--quiet", origin.root, folder], check=True)
    return Project(folder)


@pytest.fixture(params=["folder", pytest.param("s3", marks=pytest.mark.slow)])
def remote(request, tmp_path, monkeypatch):
    if request.param == "folder":
        yield str(tmp_path / "the remote")
        return
    import boto3

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    settings = {
        "ACCESS_KEY_ID": "test",
        "SECRET_ACCESS_KEY": "test",
        "DEFAULT_REGION": "us-east-1",
        "EC2_METADATA_DISABLED": "true",
    }
    for name, value in (
        settings | {"ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}"}
    ).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    boto3.client("s3").create_bucket(Bucket="lab")
    yield "s3://lab/protocat"
    server.stop()


def test_a_colleague_gets_the_table_without_the_raw_data(copy, remote, tmp_path):
    table = (copy / TABLE).read_text()
    assert rules_run(documented(0, copy, REMOTE=remote)) == set()
    assert (copy / TABLE).read_text() == table
    assert copy.run("git", "status", "--porcelain") == ""

    colleague = clone(copy, tmp_path / "b's folder")
    colleague.run("dvc", "pull", "shards")
    assert not list(colleague.root.glob("results/runs/*/*"))
    (colleague / TABLE).unlink()
    ran = rules_run(documented(1, colleague))
    assert "pretrain" in ran
    assert not ran & PREPARATION
    assert (colleague / TABLE).read_text() == table

    reader = clone(copy, tmp_path / "c's folder")
    assert rules_run(documented(2, reader)) == {"publish_table1"}
    assert (reader / TABLE).read_text() == table
    assert not (reader / "data/raw").exists()


def test_a_read_only_folder_of_shards_serves_as_it_is(built, project, tmp_path):
    common = shutil.copytree(built / "data/shards", tmp_path / "common shards")
    subprocess.run(["chmod", "-R", "a-w", common], check=True)
    before = {path: path.stat().st_mtime_ns for path in common.rglob("*")}
    project.set(shared_shards=str(common))
    assert not rules_run(project.snakemake()) & PREPARATION
    assert project.rows() == built.rows()
    assert {path: path.stat().st_mtime_ns for path in common.rglob("*")} == before
    assert " 0 problems" in project.run("protocat", "verify")


def test_licensed_shards_are_not_pushed_and_a_new_crop_needs_the_raw_data(project, tmp_path):
    lrw_folder(project / "data/raw/lrw")
    project.set(corpora="lrw", lrw=LRW)
    project.run("dvc", "remote", "add", "--default", "lab", tmp_path / "remote")
    project.run("dvc", "repro", "shards")
    project.run("dvc", "push", "shards")
    assert project.one("data/shards/lrw/*/train-0000.tar")
    assert {path.read_bytes() for path in (tmp_path / "remote").rglob("*") if path.is_file()} <= {
        b"[]"
    }

    shutil.rmtree(project / "data/raw/lrw")
    assert "these shards need the raw data" in project.snakemake(
        "shards", "--config", "crop=1.2", fails=True
    )
    assert "Nothing to be done" in project.snakemake("shards")


@pytest.mark.slow
def test_experiments_metrics_and_plots_give_answers(copy, tmp_path):
    lines = [f"{name}: {json.dumps(value)}\n" for name, value in TINY.items()]
    (copy / "params.yaml").write_text("".join(lines))
    documented(0, copy, REMOTE=str(tmp_path / "remote"))
    output = documented(3, copy)
    assert not rules_run(output) & (PREPARATION | {"pretrain", "metatrain"})
    assert {row["shots"] for row in copy.rows()} == {"2"}
    assert "demo.protocat.audio-visual.h_mean" in output
    plots = (copy / "dvc_plots/index.html").read_text()
    assert all(name in plots for name in ("Base against novel", "Validation H-mean", "protocat"))

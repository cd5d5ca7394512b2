"""Long runs: kills, a full disk, installation, the full-size models."""

import os
import random
import runpy
import shutil
import signal
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import pytest
import torch

from tests.cluster import two_nodes
from tests.corpora import LRW, LRW1000, lrw1000_folder, lrw_folder, lrw_parts
from tests.projects import ROOT, TABLE, Project, rules_run

pytestmark = pytest.mark.slow
CUT_COUNTS = {
    "gpus": 0,
    "lrw": LRW,
    "lrw1000": LRW1000,
    "ways": 2,
    "queries": 1,
    "episodes": 2,
    "calibration_episodes": 1,
    "pretrain": {"epochs": 1, "batch": 4, "micro_batch": 2},
    "meta": {"epochs": 1, "episodes": 1, "validation_episodes": 1, "ways": 2, "queries": 1},
    "methods": "protocat-released",
    "modalities": "audio-visual",
}


def test_twenty_kills_end_in_the_table_of_an_unbroken_run(built, project):
    rng, kills = random.Random(0), 0
    while kills < 20:
        if (project / TABLE).exists():  # it got through, so begin again
            assert (project / TABLE).read_text() == (built / TABLE).read_text()
            shutil.rmtree(project / "results")
            shutil.rmtree(project / "data")
        command = ["snakemake", "--cores", "2", TABLE]
        with subprocess.Popen(
            command, cwd=project.root, start_new_session=True, stderr=subprocess.PIPE
        ) as run:
            time.sleep(rng.uniform(1, 7))
            if run.poll() is None:
                os.killpg(run.pid, signal.SIGKILL)
                kills += 1
            assert run.wait() in (0, -signal.SIGKILL), run.stderr.read()
        project.snakemake("--unlock")
    project.snakemake()
    assert (project / TABLE).read_text() == (built / TABLE).read_text()
    assert " 0 problems" in project.run("protocat", "verify")


def test_a_full_disk_leaves_nothing_that_passes_for_complete(built, project):
    (disk := project / "data/shards").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", disk]).returncode:
        pytest.skip("needs the right to mount a small disk")
    try:
        assert "No space left on device" in project.snakemake(fails=True)
        assert not [path for path in disk.rglob("*") if path.is_file()]
    finally:
        subprocess.run(["umount", disk], check=True)
    project.snakemake()
    assert project.rows() == built.rows()


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_package_gives_the_table(built, tmp_path, source):
    """The new environment borrows the dependencies, which take minutes to install, and no more."""
    outside = Project(tmp_path)
    requirement = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        outside.run(sys.executable, "-m", "build", ROOT, "--outdir", "dist")
        requirement = outside.one("dist/*.whl")
    outside.run(sys.executable, "-m", "venv", "new")
    outside.run("new/bin/pip", "install", "--no-deps", requirement)
    (outside.one("new/lib/*/site-packages") / "borrowed.pth").write_text(
        sysconfig.get_path("purelib")
    )
    python = tmp_path / "new/bin/python"
    assert "new/lib" in outside.run(python, "-c", "import pipeline_steps as p; print(p.PROJECT)")
    outside.run("new/bin/protocat", "init", "my work")
    work = Project(tmp_path / "my work")
    shutil.copy(built / "params.yaml", work.root)
    work.run(python, "-m", "snakemake", "--cores", 2, TABLE)
    assert [row["h_mean"] for row in work.rows()] == [row["h_mean"] for row in built.rows()]


def test_the_paper_preset_runs_at_full_size_with_only_its_counts_cut(tmp_path):
    project = Project.create(tmp_path / "paper", CUT_COUNTS | {"preset": "paper"})
    (raw := project / "data/raw/lrw").mkdir(parents=True)
    for name, content in lrw_parts(lrw_folder(tmp_path)).items():
        (raw / name).write_bytes(content)
    lrw1000_folder(project / "data/raw/lrw1000", "authors")
    project.snakemake()
    assert [(row["corpus"], row["trainable"]) for row in project.rows()] == [
        ("lrw", "all"),
        ("lrw1000", "all"),
    ]
    assert "test with train: 50%" in (project / "results/table1.md").read_text()
    assert (
        project.one("results/runs/lrw/train-*/audio-visual.safetensors").stat().st_size > 4 * 125e6
    )
    shutil.rmtree(project.root)


def test_a_published_model_is_scored_with_no_training(shared, tmp_path):
    torch.save(
        runpy.run_path(str(shared / "reference/stand_in.py"))["state_dict"]("protocat")
        | {f"share_prototypes_{stream}": torch.zeros(2, 29, 2048) for stream in ("audio", "video")},
        tmp_path / "model.pth",
    )
    checkpoints = {
        "lrw": dict.fromkeys(["protocat-released", "audio", "video"], str(tmp_path / "model.pth"))
    }
    project = Project.create(
        tmp_path / "paper", CUT_COUNTS | {"preset": "lrw", "checkpoints": checkpoints}
    )
    lrw_folder(project / "data/raw/lrw")
    assert "not the authors' split" in project.snakemake(fails=True)
    project.set(allow_other_split=True, modalities="audio")
    project.set(methods=["protocat-released", "protonet"], trainable="head")
    assert "pretrain" not in rules_run(project.snakemake())
    assert [row["method"] for row in project.rows()] == ["protocat-released", "protonet"]
    shutil.rmtree(tmp_path)


@pytest.mark.parametrize("trainable", ["backend", "all"])
def test_encoders_train_on_two_ranks_and_are_exported(copy, trainable, tmp_path):
    copy.set(
        trainable=trainable, nodes=2, meta={"batch": 2}, methods="protonet", modalities="audio"
    )
    copy.set(robustness={"conditions": ["clean", "babble0"]})
    copy.snakemake(
        TABLE, "results/robustness.csv", "results/models/demo/model.json", env=two_nodes(tmp_path)
    )
    assert copy.rows()[0]["trainable"] == trainable
    assert len(copy.rows(next(Path(copy.root, "logs").glob("train-protonet*.audio.csv")))) == 2

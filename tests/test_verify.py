"""Nothing stale, edited or mixed passes as current, and only what is known to be broken goes."""

import fcntl
import json
import os
import re
import shutil
from unittest.mock import patch

import pytest

from pipeline_steps.store.manifest import write_manifest
from protocat.errors import InputError
from tests.commands import unprivileged
from tests.projects import TABLE, flip_a_byte, rules_run

MODEL = "results/models/demo"


@pytest.fixture(scope="module")
def published(built, tmp_path_factory):
    project = built.copied(tmp_path_factory.mktemp("published") / "a project")
    project.set(methods="protonet")
    project.make("table1", "sweep", "robustness", "report", "model")
    assert " 0 problems" in project.protocat("verify")
    return project


@pytest.fixture
def full(published, tmp_path):
    return published.copied(tmp_path / "full")


def fixed_names(project):
    paths = [*project.root.glob("results/*.*"), *project.root.glob(f"{MODEL}/*")]
    return sorted(str(path.relative_to(project.root)) for path in paths)


def reseal(folder, **changes):
    content = json.loads((folder / "manifest.json").read_text())
    del content["seal"]
    write_manifest(folder, content | changes)


def test_an_edit_to_any_published_file_is_named_and_the_pipeline_undoes_it(full):
    names = fixed_names(full)
    assert {"results/table1.tex", "results/metrics.json", f"{MODEL}/audio.safetensors"} < set(names)
    good = {name: (full / name).read_bytes() for name in names}
    for name in names:
        (full / name).write_bytes(good[name] + b"9")
        problems = re.findall(r"^(\S+): is not as", full.protocat("verify", fails=True), re.M)
        assert problems == [name]
        (full / name).write_bytes(good[name])
    (full / "results/table1.md").write_text("99.99")
    flip_a_byte(full / MODEL / "audio.safetensors")
    assert rules_run(full.snakemake(TABLE, "model")) == {"table1", "publish_model"}
    assert {name: (full / name).read_bytes() for name in names} == good


def test_a_table_that_no_run_accounts_for_is_named(full):
    shutil.copy(full / TABLE, full / "results/table2.csv")
    assert "results/table2.csv: no run is known" in full.protocat("verify", fails=True)


def test_other_settings_withdraw_what_they_do_not_share_and_a_return_is_free(full):
    before = {name: (full / name).read_bytes() for name in fixed_names(full)}
    full.make("sweep", sweep={"episodes": 6})
    assert set(before) - set(fixed_names(full)) == {"results/report.html"}
    full.make(split=1)
    assert not {"results/sweep.csv", f"{MODEL}/model.json"} & set(fixed_names(full))
    assert " 0 problems" in full.protocat("verify")
    publishing = {"table1", "sweep", "robustness", "report", "publish_model"}
    assert full.make("table1", "sweep", "robustness", "report", "model") == publishing
    assert {name: (full / name).read_bytes() for name in fixed_names(full)} == before


def test_an_older_table_from_git_beside_newer_files_is_named_and_then_mended(full):
    full.commit()
    full.set(shots=2)
    full.make("table1", "robustness")
    full.run("git", "checkout", "--", ".")
    output = full.protocat("verify", fails=True)
    assert re.findall(r"^(\S+): belongs to another experiment", output, re.M) == [
        "results/robustness.csv"
    ]
    assert "withdrew results/robustness.csv" in full.snakemake()
    assert " 0 problems" in full.protocat("verify")


def test_validation_comes_first_among_the_metrics_and_one_modality_leads_everywhere(copy):
    copy.make(modalities=["video", "audio"])
    metrics = json.loads((copy / "results/metrics.json").read_text())
    assert list(metrics) == sorted(metrics) == ["Validation", "demo"]
    run = copy / "results/runs" / copy.rows()[-1]["run"]
    video = json.loads((run / "scores.json").read_text())["cases"][-1]
    shown = metrics["Validation"]["demo"]["protocat"]["video"]
    assert shown == {name: round(value, 2) for name, value in video["validation"].items()}
    assert shown != metrics["demo"]["protocat"]["video"]
    assert "Video base" in (copy / "results/table1.md").read_text()
    trained = json.loads((run / "manifest.json").read_text())["inputs"]["trained"]
    curves = json.loads((copy / trained / "curves.json").read_text())["video"]
    assert [row["loss"] for row in copy.rows("results/curves.csv")] == [
        f"{epoch['loss']:.2f}" for epoch in curves
    ]


def test_any_byte_of_the_raw_data_counts_even_with_its_size_and_time_unchanged(copy):
    clip = next(copy.root.glob("data/raw/demo/*/*/*/train/*_00001.mp4"))
    status = clip.stat()
    with clip.open("r+b") as file:
        file.seek(status.st_size // 5)
        file.write(b"?!")
    os.utime(clip, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert "data/raw/demo has changed since" in copy.protocat("verify", fails=True)
    with pytest.raises(InputError, match="raise `data_version` to 2"):
        copy.make()


def test_the_trace_lists_libraries_that_have_changed(copy):
    reseal(copy.one("data/shards/demo/*"), versions={"av": "1.0"})
    assert re.search(r"data/shards.*av was 1.0 and is \d+", copy.protocat("verify", "--trace"))


def test_repair_removes_only_what_is_broken_and_the_table_comes_back(copy):
    good = copy.rows()
    flip_a_byte(copy.one("results/runs/demo/scores-protonet-*/episodes.parquet"))
    copy.protocat("verify", "--repair", "--yes")
    assert copy.make() == {"evaluate", "table1"}
    assert copy.rows() == good


def test_runs_made_from_another_build_of_the_shards_are_never_shown_nor_replaced(copy):
    first, second = sorted(copy.root.glob("data/raw/demo/*/*/*/train/*.mp4"))[:2]
    shutil.copy(first, second)
    shutil.rmtree(copy.one("data/shards/demo/*"))
    copy.make("shards")
    runs = copy.runs()
    assert "stale, as it was made from another build of data/shards" in copy.snakemake(fails=True)
    assert copy.runs() == runs
    assert "stale" in copy.protocat("verify", fails=True)


def test_repair_spares_a_newer_format(copy):
    reseal(shards := copy.one("data/shards/demo/*"), format=99)
    assert "made by a newer" in copy.protocat("verify", "--repair", "--yes", fails=True)
    assert (shards / "clips-0000.tar").exists()
    assert len(copy.runs()) == 7


@pytest.mark.parametrize("name", ["manifest.json", "encoder.safetensors"])
def test_repair_spares_what_it_may_not_read(copy, name):
    (path := copy.one(f"results/runs/demo/encoder-audio-*/{name}")).chmod(0)
    plain_open = type(path).open

    def opened(self, *arguments, **options):
        if self.resolve() != path.resolve():
            return plain_open(self, *arguments, **options)
        with unprivileged():
            return plain_open(self, *arguments, **options)

    with patch.object(type(path), "open", opened):
        assert "Permission denied" in copy.protocat("verify", "--repair", "--yes", fails=True)
    assert path.exists()


def test_one_command_recovers_from_a_leftover_lock_and_a_damaged_manifest(copy):
    flip_a_byte(copy.one("results/runs/demo/scores-protonet-*/manifest.json"))
    (copy / ".snakemake/locks").mkdir(exist_ok=True)
    (copy / ".snakemake/locks/0.output.lock").write_text(f"{TABLE}\n")
    assert "verify --repair" in copy.snakemake(fails=True)
    copy.protocat("verify", "--repair", "--yes")
    assert rules_run(copy.snakemake()) == {"evaluate", "table1"}


def test_nothing_is_deleted_while_the_pipeline_runs(copy):
    copy.set(methods="protocat")
    with (copy / ".snakemake/running").open() as marker:
        fcntl.flock(marker, fcntl.LOCK_SH)
        assert "the pipeline is running" in copy.protocat("clean", "--yes", fails=True)
    assert len(copy.runs()) == 7


def test_clean_asks_first_and_keeps_what_the_settings_use(copy):
    copy.set(methods=["protocat"])
    assert re.search(r"unused +results/runs/demo/scores-protonet-", copy.protocat("storage"))
    copy.run("protocat", "clean", input="n\n", fails=True)
    assert len(copy.runs()) == 7
    copy.run("protocat", "clean", input="y\n")
    assert not list(copy.root.glob("results/runs/demo/*protonet*"))
    assert copy.make() == {"table1"}


def test_clean_and_repair_delete_only_what_the_pipeline_made_inside_the_folder(copy, tmp_path):
    shards, run = copy.one("data/shards/demo/*"), copy.one("results/runs/demo/train-protonet-*")
    lab = shutil.copytree(shards, tmp_path / "lab" / shards.name)
    flip_a_byte(lab / "clips-0000.tar")
    (copy / "data/shards/lrw1000").symlink_to(lab.parent)
    (copy / "data/shards/demo/linked-0123456789ab").symlink_to(lab)
    shutil.copytree(run, copy / "results/runs/paper-draft/figures")
    shutil.copytree(run, copy / "results/runs/paper-draft" / run.name)
    shutil.copytree(run, copy / "results/runs/demo/my-best-0123456789ab")
    (copy / "results/runs/paper-draft/notes-0123456789ab").mkdir()
    (copy / "results/runs/paper-draft/notes-0123456789ab/a.txt").touch()
    (run / "notes.txt").touch()
    theirs = [*lab.iterdir(), *copy.root.glob("results/runs/paper-draft/*/*"), run / "notes.txt"]
    theirs += copy.root.glob("results/runs/demo/my-best-*/*")
    copy.set(seed=1, crop=1.1)
    copy.protocat("verify", "--repair", "--yes", fails=True)
    copy.protocat("clean", "--yes")
    assert [path for path in theirs if not path.exists()] == []
    assert not shards.exists()
    assert [path.name for path in run.iterdir()] == ["notes.txt"]

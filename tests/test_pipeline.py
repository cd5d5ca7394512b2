"""The workflow as users run it, on a tiny demo."""

import json
import os
import re
import resource
import shutil
import sys

import pyarrow.parquet as pq
import pytest
import webdataset

from tests.projects import TABLE, TINY, Project, flip_a_byte, rules_run

COLUMNS = (
    "corpus,method,modality,base,novel,h_mean,h_mean_ci95,h_mean_calibrated,ways,shots,episodes,"
    "trainable,paper_base,paper_novel,paper_h_mean,run"
)


def test_the_table_has_a_row_for_each_method_and_modality_from_a_traceable_run(built):
    assert (built / TABLE).read_text().splitlines()[0] == COLUMNS
    rows = built.rows()
    assert [(row["method"], row["modality"]) for row in rows] == [
        (method, modality)
        for method in ("protonet", "protocat")
        for modality in ("audio", "video", "audio-visual")
    ]
    run = built / "results/runs" / rows[0]["run"]
    episodes = pq.read_table(run / "episodes.parquet", filters=[("case", "=", 0)])[
        "h_mean"
    ].to_numpy()
    assert (len(episodes), f"{episodes.mean():.2f}") == (20, rows[0]["h_mean"])
    assert {"settings", "inputs", "code", "commit", "versions"} <= json.loads(
        (run / "manifest.json").read_text()
    ).keys()
    assert "synthetic" in (built / "results/table1.md").read_text()
    assert "6 rows: 0 problems" in built.run("protocat", "verify", "--trace")


def test_a_second_run_does_nothing_whatever_the_timestamps(copy):
    shutil.rmtree(copy / ".snakemake")
    for path in [*(copy / "results").rglob("*"), *(copy / "data").rglob("*")][::-1]:
        path.touch()
    assert "Nothing to be done" in copy.snakemake()


def test_a_clean_run_on_one_core_gives_the_same_shards_and_table(built, project):
    project.snakemake(cores=1)
    for name in ("clips-0000.tar", "index.parquet", "manifest.json"):
        assert (
            len({p.one(f"data/shards/demo/*/{name}").read_bytes() for p in (built, project)}) == 1
        )
    assert project.rows() == built.rows()


def test_webdataset_reads_every_clip_once_with_its_word(built):
    index = pq.read_table(built.one("data/shards/demo/*/index.parquet")).to_pylist()
    shards = [str(path) for path in sorted(built.root.glob("data/shards/demo/*/*.tar"))]
    samples = list(webdataset.WebDataset(shards, shardshuffle=False).decode("l8"))
    assert sorted((s["__key__"], s["txt"]) for s in samples) == sorted(
        (c["key"], c["word"]) for c in index
    )
    assert samples[0]["jpg"].shape == (29 * 96, 96)


def test_changing_the_shots_evaluates_again_and_changing_back_costs_nothing(copy):
    first = copy.rows()
    assert rules_run(copy.snakemake(TABLE, "--config", "shots=2")) == {
        "check",
        "evaluate",
        "table1",
    }
    assert {row["shots"] for row in copy.rows()} == {"2"}
    assert rules_run(copy.snakemake()) == {"table1"}
    assert copy.rows() == first


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("shots=5", r"word '\w+' has 5 clips in the test part, but an episode needs 6"),
        ("ways=4", "there are 3 test words, but an episode has 4 ways"),
        ("speakers=different", "in the test part, .* cannot come from different people"),
        ("episode=5", "did you mean 'episodes'"),
    ],
)
def test_impossible_settings_stop_the_run_before_any_training(copy, setting, message):
    output = copy.snakemake(TABLE, "--config", setting, "seed=7", fails=True)
    assert re.search(message, output)
    assert rules_run(output) <= {"check"}
    assert "Traceback" not in output


@pytest.mark.parametrize("change", ["add", "replace"])
def test_changed_raw_data_is_noticed(copy, change):
    clip = next(copy.root.glob("data/raw/demo/*/*/*/train/*_00001.mp4"))
    if change == "add":
        shutil.copy(clip, str(clip).replace("00001", "00009"))
    else:
        flip_a_byte(clip)
    assert "raise `data_version` to 2" in copy.snakemake(fails=True)
    assert "write_shards" in rules_run(
        copy.snakemake(TABLE, "--dry-run", "--config", "data_version=2")
    )


def test_unreadable_clips_are_listed_up_to_a_share(copy):
    clips = pq.read_table(copy.one("data/shards/demo/*/index.parquet"))["source"].to_pylist()
    root = copy.one("data/raw/demo/*/lipread_mp4")
    (root / clips[0]).write_bytes(b"not a video")
    copy.make("shards", data_version=2)
    about = json.loads(
        (copy / copy.plan(data_version=2).shards[0].name / "corpus.json").read_text()
    )
    assert [problem["cause"].split(":")[0] for problem in about["skipped"]] == clips[:1]
    for clip in clips:
        (root / clip).write_bytes(b"")
    assert "more than `max_skipped` (5%)" in copy.snakemake(
        "shards", "--config", "data_version=3", fails=True
    )


@pytest.mark.parametrize(
    ("pattern", "setting"),
    [
        ("data/shards/demo/*/clips-0000.tar", "seed=1"),
        ("data/cache/demo/embeddings-audio-*/test-clean.npy", "episodes=21"),
        ("results/runs/demo/train-protonet-*/audio.safetensors", "episodes=21"),
    ],
)
@pytest.mark.parametrize(
    "harm",
    [flip_a_byte, lambda path: os.truncate(path, path.stat().st_size // 1024 * 512)],
    ids=["flip", "cut"],
)
def test_damage_is_named_before_any_score_comes_from_it(copy, pattern, setting, harm):
    harm(path := copy.one(pattern))
    name = str(path.relative_to(copy.root))
    assert re.search(
        f"{name}: .*verify --repair", copy.snakemake(TABLE, "--config", setting, fails=True)
    )
    assert not (copy / TABLE).exists() or {row["episodes"] for row in copy.rows()} == {"20"}
    assert name in copy.run("protocat", "verify", fails=True)


def test_the_paper_preset_plans_its_whole_graph_with_no_data(tmp_path):
    output = Project.create(tmp_path, {"preset": "paper"}).snakemake("--dry-run")
    assert {
        "acquire",
        "pretrain",
        "metatrain",
        "report",
        "publish_model",
    } <= rules_run(output)
    assert output.count("rule pretrain:") == 12


def test_init_overwrites_nothing(project):
    assert "exists already" in project.run("protocat", "init", ".", fails=True)


@pytest.mark.parametrize(
    ("settings", "wanted"),
    [
        ([], {"pretrain", "embed"}),
        (["gpus=1"], {"pretrain", "embed", "metatrain", "evaluate"}),
        (["trainable=backend"], {"pretrain", "embed", "metatrain", "evaluate"}),
        (["gpus=0"], set()),
    ],
)
def test_small_heads_do_not_queue_for_the_gpu(project, monkeypatch, settings, wanted):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    output = project.snakemake(
        TABLE, "--dry-run", "--printshellcmds", "--config", "preset=grid", *settings
    )
    assert set(re.findall(r"launch 1 1 \w+\.(\w+)", output)) == wanted


@pytest.mark.parametrize("pattern", ["data/shards/demo/*", "data/cache/demo/embeddings-video-*"])
def test_a_write_that_fails_leaves_nothing_that_passes_for_complete(copy, pattern):
    folder = copy.one(pattern)
    name, before = folder.relative_to(copy.root), (folder / "manifest.json").read_text()
    shutil.rmtree(folder)
    step = "prepare.write_shards" if "shards" in pattern else "train.embed"
    command = sys.executable, "-m", f"pipeline_steps.{step}", f".snakemake/jobs/{name.name}.json", 1
    no_room = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000))}
    assert f"Error: {name}: " in copy.run(*command, fails=True, **no_room)
    assert not list(folder.parent.glob(f"{name.name}*"))
    copy.run(*command)
    after = json.loads((folder / "manifest.json").read_text())
    assert after["files"] == json.loads(before)["files"]


def test_a_job_that_diverges_stops_and_is_named(copy):
    output = copy.snakemake(TABLE, "--config", "meta={head_rate: 100}", fails=True)
    assert re.search(r"Error: \S+/train-protocat-\w+: .*diverged.*`meta.head_rate`", output)
    assert "Traceback" not in output
    assert "evaluate" not in re.findall(r"Error in rule (\w+)", output)


def test_the_pipeline_learns(tmp_path):
    """Chance is 8%, and an encoder that has had no epoch shows what learning adds."""
    settings = TINY | {
        "demo": {"words": [10, 2, 3], "clips": [16, 2, 2], "held_out": 4},
        "methods": ["protocat"],
        "modalities": ["audio"],
        "audio": {"widths": [32, 32], "hidden": 24},
        "pretrain": {"epochs": 20, "batch": 16},
        "meta": {"epochs": 2, "episodes": 30, "validation_episodes": 10, "ways": 2},
        "episodes": 100,
    }
    project = Project.create(tmp_path / "learns", settings)
    project.make()
    (learnt,) = project.rows()
    project.make(pretrain={"epochs": 0}, meta={"epochs": 0})
    (untrained,) = project.rows()
    assert min(float(learnt[name]) for name in ("base", "h_mean_calibrated")) > 60
    assert float(learnt["h_mean_calibrated"]) > float(untrained["h_mean_calibrated"]) + 20

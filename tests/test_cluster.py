"""GPUs, nodes, queued jobs and retries, as far as they can be tested with no cluster."""

import json
import logging
import os
import re
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch
from safetensors.torch import load_file

from pipeline_steps import gpus, launch
from pipeline_steps.graph import remote
from pipeline_steps.retries import Retries
from tests.cluster import two_nodes, with_programs
from tests.projects import ROOT, TABLE, rules_run

without_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")


def test_two_jobs_never_claim_one_gpu(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    cards = ["0", "1", "2"]
    assert (launch.claim(cards, 1), launch.claim(cards, 2)) == (["0"], ["1", "2"])


@pytest.mark.parametrize(
    ("card", "cuda", "advice"),
    [
        ("580.65.06, 7.0", "13.0", r"torch==\S+\+cu126 .*/whl/cu126$"),  # a V100
        ("535.104.05, 8.0", "13.0", r"\+cu126"),
        ("580.65.06, 9.0", None, r"\+cu130"),
        ("580.65.06, 12.0", "12.6", r"\+cu130"),
        ("570.86.10, 12.0", "13.0", "driver from 570 to 580"),
        ("470.82.01, 7.0", "13.0", "driver from 470 to 525"),
        ("580.65.06, 9.0", "13.2", "suits the card"),
        ("470.82.01, 3.7", "13.0", "No build"),
        ("Failed to initialize NVML", "13.0", "no working driver"),
    ],
)
def test_the_advice_fits_the_card_and_the_driver(tmp_path, monkeypatch, card, cuda, advice):
    monkeypatch.setenv("PATH", with_programs(tmp_path, nvidia_smi=f"echo '{card}'")["PATH"])
    assert re.search(advice, gpus.remedy(cuda))


@without_gpu
def test_a_job_whose_gpu_does_not_start_fails_with_the_install_line(tmp_path):
    env = with_programs(tmp_path, nvidia_smi="echo '535.1, 7.0'")
    env |= {"CUDA_VISIBLE_DEVICES": "0", "SLURM_JOB_ID": "7"}
    command = [sys.executable, "-m", "pipeline_steps.launch", "1", "1", "train.pretrain", "x", "1"]
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    assert done.returncode == 1
    assert "cannot be used" in done.stderr and "/whl/cu126" in done.stderr
    assert "Traceback" not in done.stderr


def test_a_run_that_lacks_its_gpu_stops_before_any_job_but_can_be_planned(project):
    env = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    output = project.snakemake(TABLE, "--config", "gpus=1", fails=True, env=env)
    assert "shows no GPU" in output and "`gpus: 0`" in output
    assert not rules_run(output)
    assert "gpu=1" in project.snakemake(TABLE, "--dry-run", "--config", "gpus=1", env=env)


def test_face_alignment_gets_the_gpu_and_memory_for_its_workers(project):
    settings = ["--config", "preset=grid", "landmarks=face-alignment", "gpus=1"]
    output = project.snakemake("shards", "--dry-run", *settings, cores=32)
    cropping = output.partition("rule write_shards:")[2]
    assert all(part in cropping for part in ("threads: 4", "mem_mb=9000", "gpu=1"))


def test_a_queued_job_plans_from_the_settings_that_it_was_sent_with(project, monkeypatch):
    monkeypatch.chdir(project.root)
    monkeypatch.setenv(remote.COPY, "")  # so that it is put back
    sent = set(project.plan().jobs)
    remote.hand_over(remote.read_params())
    project.set(seed=5)
    assert set(remote.plan({}).jobs) == sent != set(project.plan().jobs)


@pytest.mark.parametrize(
    ("state", "is_retried"),
    [("TIMEOUT", True), ("NODE_FAIL", True), ("FAILED", False), ("OUT_OF_MEMORY", False)],
)
def test_only_an_interrupted_job_keeps_its_retries(tmp_path, state, is_retried):
    class Job(SimpleNamespace):
        __hash__ = object.__hash__

    job = Job(jobid=3, attempt=1, restart_times=10)
    message = f"SLURM-job '9' failed, SLURM status is: '{state}'."
    record = logging.makeLogRecord({"event": "job_error", "jobid": 3, "rule_msg": message})
    Retries({job: tmp_path / "job.json"}).handle(record)
    assert (job.attempt <= job.restart_times) == is_retried


def test_snakemake_repeats_an_unreachable_server_but_not_missing_data(project):
    output = project.snakemake("shards", "--retries", 3, "--config", "preset=lrw1000", fails=True)
    assert output.count("localrule acquire:") == 1

    (project / "sitecustomize.py").write_text(
        "import sys\n"
        "if 'pipeline_steps.prepare.acquire' in sys.orig_argv:\n"
        "    from pipeline_steps.corpora import demo, download\n"
        "    def acquire(*_): raise download.Unreachable('no answer')\n"
        "    demo.Demo.acquire = acquire\n"
    )
    env = os.environ | {"PYTHONPATH": f"{project.root}{os.pathsep}{ROOT}"}
    output = project.snakemake("shards", "--retries", 1, fails=True, env=env)
    assert output.count("localrule acquire:") == 2


def test_a_run_records_its_device_and_a_shard_set_does_not(built):
    run = json.loads(built.one("results/runs/demo/encoder-audio-*/manifest.json").read_bytes())
    assert (run["device"], run["processes"]) == ("cpu", 1)
    assert '"device"' not in built.one("data/shards/demo/*/manifest.json").read_text()


@pytest.mark.slow
def test_two_nodes_learn_the_weights_of_one_process(copy, tmp_path):
    copy.set(video={"dropout": 0}, pretrain={"epochs": 1, "micro_batch": 1})
    encoder = copy.plan().experiments[0].encoder("video")
    copy.snakemake(*encoder.outputs)
    alone = load_file(copy / encoder.folder / "encoder.safetensors")
    copy.set(nodes=2, threads=2)
    assert "needs SLURM" in copy.snakemake("--force", *encoder.outputs, fails=True)
    copy.snakemake("--force", *encoder.outputs, env=two_nodes(tmp_path), timeout=300)
    assert "--nodes=2 --ntasks=2 --cpus-per-task=2" in (copy / "srun.txt").read_text()
    assert json.loads((copy / encoder.outputs[0]).read_bytes())["processes"] == 2
    spread = load_file(copy / encoder.folder / "encoder.safetensors")
    for name in (name for name in alone if not re.search("running_|num_batches", name)):
        torch.testing.assert_close(spread[name], alone[name])


def test_windows_is_told_to_use_wsl_before_anything_needs_fcntl(project):
    code = (
        "import sys, snakemake.cli, snakemake.workflow as w\n"
        "include = w.Workflow.include\n"
        "def on_windows(*args, **options):\n"
        "    sys.platform, sys.modules['fcntl'] = 'win32', None\n"
        "    return include(*args, **options)\n"
        "w.Workflow.include = on_windows\n"
        "snakemake.cli.main(['--dry-run'])\n"
    )
    assert "run it inside WSL" in project.run(sys.executable, "-c", code, fails=True)


def test_the_word_commands_import_without_fcntl():
    code = "import sys; sys.modules['fcntl'] = None; import pipeline_steps.cli, protocat.files"
    subprocess.run(
        [sys.executable, "-c", f"{code}; import protocat.recognition.recogniser"],
        cwd=ROOT,
        check=True,
    )

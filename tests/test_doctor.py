"""`protocat doctor`, and the line that says how far along a run is."""

import os
import re
from contextlib import chdir

import pytest

from pipeline_steps.doctor import checks
from pipeline_steps.doctor.estimate import Estimate, Machine
from pipeline_steps.doctor.probes import Probe
from pipeline_steps.doctor.timing import measure
from pipeline_steps.graph import progress
from pipeline_steps.graph.extent import known_extent
from pipeline_steps.graph.plan import upstream
from pipeline_steps.store.tidying import size
from tests.cluster import with_programs
from tests.projects import TABLE


def state(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def test_every_operation_is_timed_before_any_shards_and_nothing_is_changed(project):
    project.set(methods=["protonet", "protocat-robust"], modalities="audio", trainable="backend")
    before = state(project.root)
    output = project.run("protocat", "doctor", TABLE, "--cores", 2, "--seconds", 600)
    assert "will be generated" in output and "not timed" not in output
    assert re.search(r"^pretrain +1 +\d+ s", output, re.MULTILINE)
    assert re.search(r"^About \d+ s with --cores 2\.$", output, re.MULTILINE)
    assert state(project.root) == before


def test_all_that_the_paper_lacks_is_listed_at_once(project, tmp_path):
    env = {name: value for name, value in os.environ.items() if not name.startswith("LRW_")}
    env |= {"CUDA_VISIBLE_DEVICES": "", "NETRC": str(tmp_path / "none")}
    arguments = ["--preset", "lrw", "--config", "corpora=[lrw,lrw1000]", "nodes=2"]
    output = project.run("protocat", "doctor", *arguments, fails=True, env=env)
    problems = set(re.findall(r"^PROBLEM +(\S+)", output, re.MULTILINE))
    assert problems - {"disk"} == {"lrw", "lrw1000", "GPU", "SLURM"}
    assert "LRW_USERNAME" in output
    assert float(re.search(r"^acquire .* (\S+)$", output, re.MULTILINE)[1]) == 70


def test_sizes_foretold_are_those_of_the_run(built):
    with chdir(built.root):
        plan = built.plan()
        usual = plan.settings.adapter("demo").usual_extent()
        assert known_extent(plan, "demo") == usual
        needs = Estimate(plan, upstream(plan.runs), Machine(2, 0)).needs
        for job in (job for job in needs if job.rule in ("write_shards", "embed")):
            assert needs[job].size == pytest.approx(size(job.folder), rel=0.3)


def test_a_full_disk_is_a_problem():
    assert checks.check_disk(1).is_fine and not checks.check_disk(1e18).is_fine


def test_slurm_is_asked_about_a_training_job_only_with_a_profile(project, tmp_path, monkeypatch):
    sbatch = f'echo "$@" > "{tmp_path}/asked"; echo no such partition >&2; exit 1'
    env = with_programs(tmp_path, sbatch=sbatch, srun="", squeue="", sacct="")
    monkeypatch.setenv("PATH", env["PATH"])
    settings = project.plan(gpus=2).settings
    assert checks.check_slurm(settings, None).is_fine and not (tmp_path / "asked").exists()
    finding = checks.check_slurm(settings, project / "workflow/profiles/slurm")
    assert not finding.is_fine and "no such partition" in finding.text
    assert {"--test-only", "--gres=gpu:2"} <= set((tmp_path / "asked").read_text().split())


def test_timing_tells_the_cost_of_a_call_from_that_of_its_items():
    spent = [5.0]

    def run(count):
        spent.append(0.5 + 0.002 * count + (len(spent) == 1))  # the first call is slow

    cost = measure(Probe(run, size=10), lambda: sum(spent), enough=0.1)
    assert cost == pytest.approx((0.5, 0.0002))


def test_progress_follows_the_work_and_not_the_count_of_jobs():
    tally = progress.Tally({0: 1, 1: 1, 2: 8}, dict.fromkeys(range(3), "pretrain"))
    tally.started = {0: 0.0}
    assert "too early" in tally.line(30)
    tally.started, tally.took = {0: 0.0, 1: 60.0, 2: 120.0}, {0: 60.0, 1: 60.0}
    assert tally.line(120) == "Whole run: 20% of the work, 2 of 3 jobs, about 8 min left"
    assert tally.line(480) == "Whole run: 80% of the work, 2 of 3 jobs, about 2 min left"
    assert "100%" not in tally.line(9000)


def test_more_epochs_weigh_more(project):
    def weight(epochs):
        plan = project.plan(demo={"words": [50, 3, 3]}, pretrain={"epochs": epochs})
        return progress.weights(plan, {0: plan.experiments[0].encoder("video")})[0]

    assert weight(2000) == pytest.approx(2 * weight(1000), rel=0.05)

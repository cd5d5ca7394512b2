"""A working folder with a tiny corpus, driven through the real commands."""

import contextlib
import csv
import json
import os
import re
import shutil
import subprocess
from importlib import import_module
from multiprocessing.pool import ThreadPool
from pathlib import Path
from unittest.mock import patch

import pyarrow.parquet as pq
from ruamel.yaml import YAML

from pipeline_steps.cli.project import init
from pipeline_steps.graph.plan import Plan
from pipeline_steps.graph.schedule import Schedule
from pipeline_steps.graph.startup import start
from pipeline_steps.params import load, merged
from pipeline_steps.step import Step
from tests import commands

ROOT = Path(__file__).parents[1]
TABLE = "results/table1.csv"
CROPPING = {"acquire", "clip_table", "write_shards"}
TRAINING = {"pretrain", "metatrain", "fit_to_noise"}
TINY = {
    "preset": "demo",
    "demo": {"words": [5, 3, 3], "clips": [3, 1, 1], "held_out": 1},
    "methods": ["protonet", "protocat"],
    "shots": 1,
    "ways": 2,
    "queries": 2,
    "episodes": 20,
    "calibration_episodes": 10,
    "video": {"widths": [4], "hidden": 4, "downscale": 8},
    "audio": {"model": "resnet", "widths": [8], "hidden": 4},
    "pretrain": {"epochs": 2, "batch": 8},
    "meta": {"epochs": 2, "episodes": 4, "validation_episodes": 4, "ways": 2, "queries": 2},
    "tuning": 0,
    "sweep": {"shots": [1, 2], "ways": [2, 3], "episodes": 5},
    "robustness": {"episodes": 5},
}


# A fork of this process, whose libraries have started threads, can hang.
@patch("pipeline_steps.prepare.write_shards.Pool", ThreadPool)
@patch("pipeline_steps.corpora.demo.Pool", ThreadPool)
def run_here(job):
    step = Step(json.loads(job.file.read_text()), 1)
    step.begin()
    getattr(import_module(f"pipeline_steps.{job.spec.step}"), job.rule)(step)
    step.finish()


class Project:
    def __init__(self, root):
        self.root = root

    @classmethod
    def create(cls, root, settings=TINY):
        init(root)
        project = cls(root)
        project.write_params(settings)
        return project

    def __truediv__(self, name):
        return self.root / name

    def set(self, **changes):
        self.write_params(merged(YAML(typ="safe").load(self / "params.yaml"), changes))

    def write_params(self, settings):
        lines = [f"{name}: {json.dumps(value)}\n" for name, value in settings.items()]
        (self / "params.yaml").write_text("".join(lines))

    def edit(self, name, old, new):
        text = (self / name).read_text()
        assert old in text
        (self / name).write_text(text.replace(old, new))

    def copied(self, root):
        subprocess.run(["cp", "-a", self.root, root], check=True)
        return Project(root)

    def with_own_code(self):
        """As in a checkout, so that a test can edit the code."""
        for name in ("protocat", "pipeline_steps", "workflow"):
            shutil.copytree(ROOT / name, self / name, dirs_exist_ok=True)
        return self

    def run(self, *command, fails=False, **options):
        done = subprocess.run(
            list(map(str, command)),
            cwd=self.root,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            **options,
        )
        assert bool(done.returncode) == fails, done.stdout[-3500:]
        return done.stdout

    def snakemake(self, *arguments, cores=2, **options):
        return self.run("snakemake", "--cores", cores, *(arguments or [TABLE]), **options)

    def due(self, *arguments, **options):
        """The rules that Snakemake would run."""
        return rules_run(self.snakemake(*(arguments or [TABLE]), "--dry-run", **options))

    def make(self, *targets, **config):
        """The rules of `made`."""
        return {job.rule for job in self.made(*targets, **config)}

    def made(self, *targets, **config):
        """Run the due jobs in this process, which spares each the import of torch, and give them.

        A target is a rule's name, or "split".
        """
        with contextlib.chdir(self.root), patch.dict(os.environ):
            plan, jobs = start(config, record=True), []
            for name in targets or ["table1"]:
                splits = [e.split for e in plan.experiments if name == "split"]
                jobs += splits or plan.target(name) or [plan.output(name)]
            due = Schedule(plan, jobs).due
            for job in due:
                job.write(plan.experiment)
                run_here(job)
        return list(due)

    def protocat(self, *arguments, fails=False):
        with contextlib.chdir(self.root):
            return commands.protocat(*arguments, fails=fails)

    def split(self, **config):
        """The rows of the first repeat's split, and its split.json."""
        folder = self / self.plan(**config).experiments[0].split.folder
        rows = pq.read_table(folder / "split.parquet").to_pylist()
        return rows, json.loads((folder / "split.json").read_text())

    def scores(self, name=TABLE):
        """The rows of a table, less the names of their runs."""
        return [row | {"run": None} for row in self.rows(name)]

    def runs(self):
        return {path.parent.name for path in self.root.glob("results/runs/*/*/manifest.json")}

    def snapshot(self):
        """Every file with its time of change, but for Snakemake's and Python's own notes."""
        paths = (path for path in self.root.rglob("*") if "__pycache__" not in path.parts)
        return {
            path: path.lstat().st_ctime_ns
            for path in paths
            if ".snakemake" not in path.parts or "jobs" in path.parts
        }

    def commit(self):
        self.run("git", "add", "--all")
        self.run("git", "commit", "--quiet", "--allow-empty", "--message", "Results")

    def plan(self, **overrides):
        with contextlib.chdir(self.root):
            return Plan(load(overrides))

    def rows(self, name=TABLE):
        with (self / name).open(encoding="utf-8") as file:
            return list(csv.DictReader(file))

    def one(self, pattern):
        (path,) = self.root.glob(pattern)
        return path


def rules_run(output):
    """The rules that a Snakemake log shows, less those that only name a target."""
    return set(re.findall(r"^(?:local)?rule (\w+):", output, re.MULTILINE)) - {
        "all",
        "shards",
        "runs",
        "model",
    }


def flip_a_byte(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.unlink()
    path.write_bytes(data)


def remade(before, after):
    """The labels of the runs that the second plan has and the first has not."""
    jobs = [job for name, job in after.jobs.items() if name not in before.jobs and job.is_stored]
    return {job.folder.name.rpartition("-")[0] for job in jobs}

"""A working folder with a tiny corpus, driven through the real commands."""

import contextlib
import csv
import json
import re
import subprocess
from pathlib import Path

from pipeline_steps.cli.project import init
from pipeline_steps.graph.plan import Plan
from pipeline_steps.params import load, merged

ROOT = Path(__file__).parents[1]
TABLE = "results/table1.csv"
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
    "audio": {"widths": [8], "hidden": 4},
    "pretrain": {"epochs": 2, "batch": 8},
    "meta": {"epochs": 2, "episodes": 4, "validation_episodes": 4, "ways": 2, "queries": 2},
    "tuning": 0,
    "sweep": {"shots": [1, 2], "ways": [2, 3], "episodes": 5},
    "robustness": {"episodes": 5},
}


class Project:
    def __init__(self, root):
        self.root = root

    @classmethod
    def create(cls, root, settings=TINY):
        init(root)
        project = cls(root)
        (root / "params.yaml").write_text(json.dumps(settings))
        return project

    def __truediv__(self, name):
        return self.root / name

    def set(self, **changes):
        from ruamel.yaml import YAML

        path = self / "params.yaml"
        path.write_text(json.dumps(merged(YAML(typ="safe").load(path), changes)))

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

    def commit(self):
        self.run("git", "add", "--all")
        self.run(
            "git",
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.org",
            "commit",
            "-qm",
            "Results",
        )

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

"""Random edits of settings and recordings, mixed with runs, tidying, git and DVC.

Whenever `verify` passes, everything in results/ is what one fresh run gives.
"""

import json
import random
import shutil
import subprocess

import pytest
from ruamel.yaml import YAML

from pipeline_steps.store.published import FILES
from tests.projects import TABLE, TINY, Project
from tests.recordings import write_take

pytestmark = pytest.mark.slow

SETTINGS = TINY | {
    "preset": "folder",
    "methods": ["protonet"],
    "modalities": ["audio"],
    "folder": {"clip_frames": 9},
    "sweep": {"shots": [1], "ways": [2], "episodes": 5},
    "robustness": {"conditions": ["clean", "babble0"], "episodes": 5},
}
CHOICES = {"shots": [1, 2], "split": [0, 1], "seed": [0, 1], "episodes": [20, 30]}
TARGETS = {
    "table1": TABLE,
    "sweep": "results/sweep.csv",
    "robustness": "results/robustness.csv",
    "model": "results/models/folder/model.json",
}


def published(project):
    paths = [project / "results" / name for names in FILES.values() for name in names]
    paths += project.root.glob("results/models/*/*")
    return {str(p.relative_to(project.root)): p.read_bytes() for p in paths if p.is_file()}


class Lab:
    def __init__(self, folder, seed):
        self.folder, self.rng = folder, random.Random(seed)
        self.project = Project.create(folder / "lab", SETTINGS)
        self.raw = self.project / "data/raw/folder"
        for word in "abcdef":
            for take in range(5):
                write_take(self.raw / word / f"{take}.mp4", word, take)
        self.project.run("dvc", "remote", "add", "--default", "lab", folder / "remote")
        self.tried, self.fresh, self.commits, self.checks = [], {}, [], 0
        self.repro_and_commit()

    def params(self):
        return YAML(typ="safe").load(self.project / "params.yaml")

    def attempt(self, *command):
        """It may well refuse, as when there is nothing to pull."""
        subprocess.run(command, cwd=self.project.root, capture_output=True, input=b"")

    def edit_a_setting(self):
        name = self.rng.choice(list(CHOICES))
        self.project.set(**{name: self.rng.choice(CHOICES[name])})

    def edit_a_recording(self):
        word, take = self.rng.choice("abcdef"), self.rng.choice([4, 5])
        if (path := self.raw / word / f"{take}.mp4").exists() and self.rng.random() < 0.5:
            path.unlink()
        else:
            write_take(path, word, self.rng.randrange(10, 1000))

    def edit_a_result(self):
        if names := sorted(published(self.project)):
            path = self.project / self.rng.choice(names)
            path.write_bytes(path.read_bytes() + b"9")

    def run(self):
        self.tried.append(self.params())
        self.project.make(*self.rng.sample(list(TARGETS), 2))

    def run_snakemake_with_config(self):
        name = self.rng.choice(list(CHOICES))
        value = self.rng.choice(CHOICES[name])
        self.tried.append(self.params() | {name: value})
        self.project.snakemake(
            self.rng.choice(list(TARGETS.values())), "--config", f"{name}={value}"
        )

    def repro_and_commit(self):
        self.tried.append(self.params())
        self.project.make("runs")
        self.project.run("dvc", "repro")
        self.project.commit()
        self.project.run("dvc", "push")
        self.commits.append(self.project.run("git", "rev-parse", "HEAD").strip())

    def experiment(self):
        self.tried.append(self.params() | {"shots": (shots := self.rng.choice([1, 2]))})
        self.project.make("runs", shots=shots)
        self.project.run("dvc", "exp", "run", "-S", f"shots={shots}")

    def go_back(self):
        self.project.run("git", "checkout", "--force", self.rng.choice(self.commits))
        self.attempt("dvc", self.rng.choice(["checkout", "pull"]), "--force")

    def clean(self):
        self.project.protocat("clean", "--yes")

    def fresh_run(self, settings):
        """What these settings give in a new folder, from the recordings as they are now."""
        takes = sorted((str(path), path.read_bytes()) for path in self.raw.glob("*/*"))
        if (key := (json.dumps(settings, sort_keys=True), hash(tuple(takes)))) not in self.fresh:
            project = Project(self.folder / f"fresh {len(self.fresh)}")
            shutil.copytree(self.raw, project / "data/raw/folder")
            project.write_params(settings)
            project.make(*TARGETS)
            self.fresh[key] = published(project)
            shutil.rmtree(project.root)
        return self.fresh[key]

    def check(self):
        try:
            self.project.protocat("verify")
        except AssertionError:
            return
        self.checks += 1
        here = published(self.project).items()
        assert any(here <= self.fresh_run(settings).items() for settings in reversed(self.tried))


@pytest.mark.parametrize("seed", range(3))
def test_whatever_verify_passes_is_one_fresh_experiment_and_only_clean_deletes_runs(tmp_path, seed):
    lab = Lab(tmp_path, seed)
    steps = [lab.edit_a_recording, lab.edit_a_result, lab.clean, lab.experiment]
    steps += [
        lab.edit_a_setting,
        lab.go_back,
        lab.run_snakemake_with_config,
        lab.repro_and_commit,
    ] * 2
    steps += [lab.run] * 4
    for step in lab.rng.sample(steps, len(steps)):
        print(step.__name__)
        runs = lab.project.runs()
        step()
        assert step == lab.clean or lab.project.runs() >= runs
        lab.check()
    assert lab.checks >= 4

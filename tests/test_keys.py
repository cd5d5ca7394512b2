"""Which jobs a change of settings or of code makes new, and what `protocat keep` accepts."""

import ast
import json
import re
import sys

import pytest

from pipeline_steps.graph import keys
from protocat.methods import METHODS
from tests.projects import TABLE, Project, rules_run

LIST_JOBS = """
from pipeline_steps.graph.plan import Plan
from pipeline_steps.params import load
import json
jobs = [job for job in Plan(load({})).jobs.values() if job.is_stored]
method = lambda job: getattr(job.inputs.get("trained", job).spec, "method", None)
print(json.dumps({job.name: [job.rule, method(job)] for job in jobs}))
"""
SOURCE = """
import math
from dataclasses import dataclass

LIMIT = 3

@dataclass
class Point:
    x: int

def area(radius):
    total = math.pi * radius**2
    return f"{total:.2f}"
"""


def hashed(tmp_path, text):
    (path := tmp_path / "module.py").write_text(text)
    module = keys.Module("module", path)
    return module.tree, module.imports


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("LIMIT = 3", "LIMIT = (  # why\n    0x3\n)"),
        ("LIMIT = 3", '"""A docstring."""\nLIMIT: int = 3'),
        ("def area(radius):", 'def area(\n    radius: float,\n) -> "str":\n    """Why."""'),
        ("def area(radius):", "from numbers import Real\ndef area(radius: Real):"),
        (
            "def area(radius):",
            "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n import a\ndef area(radius):",
        ),
        ("    total =", "    total: float\n    total ="),
        ("x: int", "x: float"),
        ('f"{total:.2f}"', "f'{total:.2f}'"),
        (
            "import math\nfrom dataclasses import dataclass",
            "from dataclasses import dataclass\nimport math",
        ),
    ],
)
def test_how_code_reads_is_in_no_key(tmp_path, old, new):
    assert old in SOURCE
    assert hashed(tmp_path, SOURCE.replace(old, new)) == hashed(tmp_path, SOURCE)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("LIMIT = 3", "LIMIT = 3.0"),
        ("LIMIT = 3", "LIMIT = '3'"),
        ("LIMIT = 3", "LIMIT = None"),
        ("x: int", "x: int\n    y: int"),
        ("x: int", "x = 0"),
        ("import math", "import cmath as math"),
        ("radius**2", "2**radius"),
        (".2f", ".3f"),
        ("(radius)", "(*, radius)"),
    ],
)
def test_what_code_does_is_in_the_key(tmp_path, old, new):
    assert hashed(tmp_path, SOURCE.replace(old, new)) != hashed(tmp_path, SOURCE)


def remade_after_editing(project, name):
    project.with_own_code().set(methods=list(METHODS))
    before = json.loads(project.run(sys.executable, "-c", LIST_JOBS))
    with (project / name).open("a") as file:
        file.write("EDITED = True\n")
    after = json.loads(project.run(sys.executable, "-c", LIST_JOBS))
    return {tuple(job) for name, job in after.items() if name not in before}


@pytest.mark.parametrize("method", ["feat", "maml"])
def test_editing_a_method_reruns_it_alone(project, method):
    remade = remade_after_editing(project, f"protocat/methods/{method}.py")
    assert remade == {("metatrain", method), ("evaluate", method)}


def test_editing_the_evaluator_reruns_every_evaluation_and_no_training(project):
    remade = remade_after_editing(project, "protocat/evaluation/metrics.py")
    assert remade == {("evaluate", name) for name in METHODS}


@pytest.mark.parametrize(
    "name",
    [
        "protocat/recognition/commands.py",
        "protocat/methods/__init__.py",
        "pipeline_steps/settings.py",
        "pipeline_steps/corpora/lrw/archive.py",
    ],
)
def test_editing_what_shapes_no_run_reruns_nothing(project, name):
    assert remade_after_editing(project, name) == set()


@pytest.mark.parametrize(
    ("change", "rules"),
    [
        ({"shots": 2}, {"evaluate"}),
        ({"meta": {"epochs": 3}}, {"metatrain", "evaluate"}),
        ({"seed": 1}, {"pretrain", "metatrain", "evaluate"}),
        ({"split": 1}, {"split", "pretrain", "metatrain", "evaluate"}),
        ({"crop": 1.1}, {"write_shards", "split", "pretrain", "metatrain", "evaluate"}),
        ({"threads": 2, "gpus": 1, "max_skipped": 0.1}, set()),
    ],
)
def test_a_setting_changes_only_the_keys_that_depend_on_it(project, change, rules):
    before, after = project.plan().jobs, project.plan(**change).jobs
    assert {
        job.rule for name, job in after.items() if name not in before and job.is_stored
    } == rules


def test_keys_do_not_depend_on_where_the_project_is(project, tmp_path):
    assert list(Project.create(tmp_path / "elsewhere").plan().jobs) == list(project.plan().jobs)


def test_a_comment_in_every_module_and_another_layout_rerun_nothing(copy):
    for path in copy.with_own_code().root.glob("p*/**/*.py"):
        path.write_text(f"# A comment.\n{ast.unparse(ast.parse(path.read_text()))}\n")
    output = copy.snakemake()
    assert "Nothing to be done" in output
    assert "has changed" not in output


def own_protocat(project, *arguments):
    return project.run(sys.executable, "-m", "pipeline_steps.cli", *arguments)


def test_a_dry_run_names_the_setting_that_causes_the_work(copy):
    output = copy.snakemake(TABLE, "-n", "--config", "meta={epochs: 3}", "shots=2")
    assert "2 metatrain: `meta.epochs` was 2 and is 3" in output
    assert "2 evaluate: `shots` was 1 and is 2" in output
    assert output.index("Why there is work") < output.index("rule metatrain")


def test_a_real_edit_is_named_and_keep_accepts_the_runs(copy):
    table, trainer = (copy / TABLE).read_text(), "protocat/training/trainer.py"
    copy.with_own_code().edit(trainer, "CHECKPOINT_SECONDS = 2", "CHECKPOINT_SECONDS = 3")
    output = copy.snakemake(TABLE, "--dry-run")
    assert re.search("2 pretrain, .*: the code of protocat.training.trainer has changed", output)
    # The cheap start of a rerun, which the user then stops, must not strand the old runs.
    copy.edit("pipeline_steps/prepare/overlap.py", "def overlap(", "UNUSED = 1\ndef overlap(")
    copy.snakemake(TABLE, "--until", "split")
    assert "protocat.training.trainer" in own_protocat(copy, "keep")
    assert rules_run(copy.snakemake()) == set()
    assert (copy / TABLE).read_text() == table
    trace = own_protocat(copy, "verify", "--trace")
    assert re.search(
        r"encoder-audio.*kept on \d{4}-.*since changed: protocat.training.trainer", trace
    )
    assert "Nothing needed keeping" in own_protocat(copy, "keep")

    assert not copy.due(TABLE, "--config", "shots=2") & {"pretrain", "metatrain"}
    copy.edit("protocat/methods/protonet.py", "self.temperature)", "self.temperature * 2)")
    output = copy.snakemake(TABLE, "--dry-run")
    assert re.findall(r"the code of (\S+) has changed", output) == ["protocat.methods.protonet"]
    assert output.count("rule metatrain:") == 1


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("pipeline_steps/corpora/lrw/reader.py", "(163, 127)", "(160, 127)"),
        ("protocat/media/clip.py", "samples * 32768", "samples * 16384"),
    ],
)
def test_a_run_says_when_the_code_that_made_its_shards_has_changed(copy, name, old, new):
    copy.with_own_code().edit(name, old, new)
    module = name.removesuffix(".py").replace("/", ".")
    assert f"has changed since: {module}. Raise `data_version` to 2" in copy.snakemake()
    assert re.search(
        f"data/shards.*since changed: {module}", own_protocat(copy, "verify", "--trace")
    )
    own_protocat(copy, "keep")
    assert "has changed" not in copy.snakemake()

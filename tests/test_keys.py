"""Which jobs a change of settings or of code makes new."""

import json
import re
import shutil
import sys

import pytest

from protocat.methods import METHODS
from tests.projects import ROOT, Project, rules_run

LIST_JOBS = """
from pipeline_steps.plan import Plan
from pipeline_steps.settings import load
import json
jobs = Plan(load({})).jobs.values()
method = lambda job: job.inputs.get("trained", job).settings.get("method")
print(json.dumps({job.name: [job.step, method(job)] for job in jobs}))
"""


@pytest.fixture
def checkout(project):
    """A working folder with its own copy of the code, to edit."""
    for name in ("protocat", "pipeline_steps", "workflow"):
        shutil.copytree(ROOT / name, project / name, dirs_exist_ok=True)
    return project


def remade_after_editing(checkout, name):
    checkout.set(methods=list(METHODS))
    before = json.loads(checkout.run(sys.executable, "-c", LIST_JOBS))
    with (checkout / name).open("a") as file:
        file.write("EDITED = True\n")
    after = json.loads(checkout.run(sys.executable, "-c", LIST_JOBS))
    return {tuple(job) for name, job in after.items() if name not in before and job[0] != "export"}


@pytest.mark.parametrize("method", ["feat", "maml", "castle"])
def test_editing_a_method_reruns_it_alone(checkout, method):
    assert remade_after_editing(checkout, f"protocat/methods/{method}.py") == {
        ("metatrain", method),
        ("evaluate", method),
    }


def test_editing_the_evaluator_reruns_every_evaluation_and_no_training(checkout):
    assert remade_after_editing(checkout, "protocat/evaluation/metrics.py") == {
        ("evaluate", name) for name in METHODS
    }


@pytest.mark.parametrize(
    "name",
    ["pipeline_steps/cli/words.py", "protocat/methods/__init__.py", "pipeline_steps/settings.py"],
)
def test_editing_the_command_line_or_the_registry_reruns_nothing(checkout, name):
    assert remade_after_editing(checkout, name) == set()


@pytest.mark.parametrize(
    ("change", "steps"),
    [
        ({"shots": 2}, {"check", "evaluate"}),
        ({"meta": {"epochs": 3}}, {"metatrain", "evaluate"}),
        ({"seed": 1}, {"pretrain", "embed", "metatrain", "evaluate"}),
        ({"threads": 2, "gpus": 1, "max_skipped": 0.1}, set()),
    ],
)
def test_a_setting_changes_only_the_keys_that_depend_on_it(project, change, steps):
    before = project.plan().jobs
    remade = {job.step for name, job in project.plan(**change).jobs.items() if name not in before}
    assert remade - {"export", "attention"} == steps


def test_keys_do_not_depend_on_where_the_project_is(project, tmp_path):
    assert list(Project.create(tmp_path / "elsewhere").plan().jobs) == list(project.plan().jobs)


def test_the_documented_new_method_runs_and_nothing_else_does(copy):
    for name in ("protocat", "pipeline_steps", "workflow"):
        shutil.copytree(ROOT / name, copy / name, dirs_exist_ok=True)
    code, entry = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/adding-a-method.md").read_text(), re.DOTALL
    )[:2]
    (copy / "protocat/methods/cosine.py").write_text(code)
    registry = copy / "protocat/methods/__init__.py"
    registry.write_text(registry.read_text().replace("METHODS = {\n", f"METHODS = {{\n{entry}"))
    before = copy.rows()
    copy.set(methods=["protonet", "protocat", "cosine"])
    output = copy.snakemake()
    assert rules_run(output) == {"metatrain", "evaluate", "publish_table1"}
    assert output.count("rule metatrain:") == output.count("rule evaluate:") == 1
    assert copy.rows()[:6] == before
    assert [row["method"] for row in copy.rows()[6:]] == ["cosine"] * 3

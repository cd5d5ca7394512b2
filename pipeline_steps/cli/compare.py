"""The command that sets two finished experiments side by side."""

import json
import re
import shlex
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument

from pipeline_steps.cli.project import require_project
from protocat.errors import InputError

if TYPE_CHECKING:
    from pipeline_steps.graph.jobs import Job

app = typer.Typer()

ENTRY = re.compile(r"([\w.-]+)=(.*)", re.DOTALL)


def entries(text: str) -> list[str]:
    """As `--config` takes them, which is `meta={epochs: 20}` for `meta.epochs=20`."""
    found = []
    for entry in filter(None, re.split(r"\s+(?=[\w.-]+=)", text.strip())):
        if not (match := ENTRY.fullmatch(entry)):
            raise InputError(f"expected settings of the form NAME=VALUE, but got {entry!r}")
        (name, *inner), value = match[1].split("."), match[2]
        if inner and "," in value and not value.startswith(("[", "{")):
            value = json.dumps(value)
        for key in reversed(inner):
            value = f"{{{key}: {value}}}"
        found.append(f"{name}={value}")
    return found


def runs_of(config: list[str]) -> "tuple[list[Job], bool]":
    """The runs behind Table 1, and whether all are finished."""
    from snakemake.cli import parse_config

    from pipeline_steps.graph.plan import Plan
    from pipeline_steps.graph.schedule import Schedule
    from pipeline_steps.params import load

    try:
        values = parse_config(config)
    except ValueError as error:
        raise InputError(f"{shlex.join(config)}: {error}") from None
    plan = Plan(load(values))
    plan.check_raw_data()
    return plan.runs, not Schedule(plan, plan.runs).due


@app.command()
def compare(
    a: Annotated[str, Argument(help='Changes to params.yaml, such as "shots=1", or "" for none.')],
    b: Annotated[str, Argument(help='Other changes, such as "shots=2 meta.epochs=20".')],
) -> None:
    """Set two settings' finished runs side by side, with intervals. Validation comes first."""
    from pipeline_steps.publish.comparison import comparison
    from pipeline_steps.publish.scores import gather
    from pipeline_steps.store.manifest import Result

    require_project()
    sides, commands = [], []
    for config in map(entries, (a, b)):
        runs, finished = runs_of(config)
        sides.append(runs)
        if not finished:
            command = ["snakemake", "--cores", "all", "runs"]
            commands.append(shlex.join([*command, "--config", *config] if config else command))
    if commands:
        raise InputError(
            "\n  ".join(["some runs are missing. To make them:", *dict.fromkeys(commands)])
        )
    lines = list(comparison(*(gather(Result(job.folder) for job in runs) for runs in sides)))
    print(f"A: {a or 'params.yaml'}", f"B: {b or 'params.yaml'}", *lines, sep="\n")

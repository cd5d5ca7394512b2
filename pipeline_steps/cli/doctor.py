"""The command that checks a working folder before a run."""

import os
import time
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from pipeline_steps.cli.project import require_project
from protocat.errors import InputError

app = typer.Typer()


def parsed(entries: list[str]) -> dict[str, Any]:
    """By Snakemake's own rules, so that the doctor and the run read them alike."""
    from snakemake.cli import parse_config

    try:
        return parse_config(entries)
    except ValueError as error:
        raise InputError(f"--config: {error}") from None


@app.command()
def doctor(
    targets: Annotated[
        list[str] | None, Argument(help="As for Snakemake, such as results/table1.csv or model.")
    ] = None,
    preset: Annotated[str | None, Option(help="In place of the one in params.yaml.")] = None,
    config: Annotated[list[str] | None, Option(metavar="NAME=VALUE", help="A setting.")] = None,
    cores: Annotated[int | None, Option(min=1, help="That the run will have.")] = None,
    profile: Annotated[
        Path | None, Option(help="The SLURM profile's folder. The cluster is then asked.")
    ] = None,
    seconds: Annotated[int, Option(min=0, help="After which no more steps are timed.")] = 45,
) -> None:
    """Check what the current settings need, and estimate time and disk. Nothing is changed."""
    deadline = time.monotonic() + seconds
    require_project()
    os.environ["HF_HUB_OFFLINE"] = "1"
    from pipeline_steps.memory import keep_freed_memory
    from pipeline_steps.params import load

    # Snakemake's --config takes several values, which arrive here as arguments.
    entries = [*(config or []), *(name for name in targets or [] if "=" in name)]
    targets = [name for name in targets or [] if "=" not in name] or ["all"]
    overrides = parsed(entries) if entries else {}
    settings = load(overrides | ({"preset": preset} if preset else {}))
    if profile and not (profile / "config.yaml").is_file():
        raise InputError(f"--profile: {profile} holds no config.yaml")
    from pipeline_steps.doctor.examine import examine

    keep_freed_memory()  # as in a job, whose speed depends on it
    if problems := examine(settings, targets, cores or os.cpu_count() or 1, profile, deadline):
        raise InputError(f"{problems} problem{'s' if problems > 1 else ''} to mend before the run")

"""Commands that lay out, check and tidy a working folder."""

import shutil
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from pipeline_steps import PROJECT
from protocat.errors import InputError

app = typer.Typer()

PROJECT_FILES = (
    "Snakefile",
    "params.yaml",
    "dvc.yaml",
    ".gitignore",
    ".dvcignore",
    "data/README.md",
    "profiles/default/config.yaml",
    "workflow/curves.json",
    "workflow/profiles/slurm/config.yaml",
)
Yes = Annotated[bool, Option("--yes", help="Do not ask before deleting.")]
Preset = Annotated[str | None, Option(help="In place of the one in params.yaml.")]


@app.command()
def init(folder: Path) -> None:
    """Lay out a working folder, under git and DVC, in which the pipeline runs."""
    if taken := [name for name in PROJECT_FILES if (folder / name).exists()]:
        raise InputError(f"{folder / taken[0]}: exists already; choose another folder")
    if not shutil.which("git"):
        raise InputError("git is not installed, and DVC needs it")
    for name in PROJECT_FILES:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(PROJECT / name, folder / name)
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    if not (folder / ".dvc").exists():
        subprocess.run([sys.executable, "-m", "dvc", "init", "--quiet"], cwd=folder, check=True)
        shutil.copyfile(PROJECT / ".dvc/config", folder / ".dvc/config")
    print(f"Ready. In {folder}, run: snakemake --cores 8 results/table1.csv")


def require_project() -> None:
    if not Path("Snakefile").exists():
        raise InputError(f"{Path.cwd()}: not a working folder, as it has no Snakefile")


def delete(folders: list[Path], yes: bool) -> None:
    if any(Path(".snakemake/locks").glob("*")):
        raise InputError("the pipeline is running here; if it is not, run `snakemake --unlock`")
    if not yes:
        typer.confirm(f"Delete these {len(folders)} folders?", abort=True)
    for folder in folders:
        if folder.is_symlink():  # what it points to is someone else's
            folder.unlink()
            continue
        (folder / "manifest.json").unlink(
            missing_ok=True
        )  # first, so that no part passes for whole
        shutil.rmtree(folder)
    print(f"Deleted {len(folders)} folders.")


@app.command()
def verify(
    repair: Annotated[
        bool, Option("--repair", help="Delete what is damaged or stale, so that it is made again.")
    ] = False,
    trace: Annotated[
        bool, Option("--trace", help="Print every row's settings, inputs and code.")
    ] = False,
    yes: Yes = False,
) -> None:
    """Check shards, runs and tables against their manifests, and trace each row to its run."""
    from pipeline_steps.audit import Audit

    require_project()
    audit = Audit()
    print(*audit.traces(trace), *audit.problems, sep="\n")
    print(
        f"Checked {len(audit.manifests)} folders and {len(audit.rows)} rows: "
        f"{len(audit.problems)} problems."
    )
    if repair and audit.broken:
        print(*audit.broken, sep="\n")
        delete(audit.broken, yes)
        print("Run `dvc pull` if your lab shares them, or else the pipeline.")
    elif audit.problems:
        sys.exit(
            "`protocat verify --repair` deletes what is broken; "
            "the pipeline or `dvc pull` then restores it."
        )


def listing(preset: str | None, show_used: bool) -> list[Path]:
    """Print folders with their sizes, and return those that the settings do not use."""
    from pipeline_steps.audit import size, stored_folders
    from pipeline_steps.plan import Plan
    from pipeline_steps.settings import load

    require_project()
    plan = Plan(load({"preset": preset} if preset else {}))
    used = {job.folder.name for job in [*plan.jobs.values(), *plan.outputs.values()]}
    unused = [folder for folder in stored_folders() if folder.name not in used]
    for folder in stored_folders() if show_used else unused:
        print(
            f"{size(folder) / 1e6:10.1f} MB  {'unused' if folder in unused else 'in use'}  {folder}"
        )
    print(
        f"{sum(map(size, unused)) / 1e6:10.1f} MB are not used "
        f"by preset {plan.settings.preset} with these settings."
    )
    return unused


@app.command()
def storage(preset: Preset = None) -> None:
    """List shard sets, runs and caches, with their sizes."""
    listing(preset, show_used=True)


@app.command()
def clean(preset: Preset = None, yes: Yes = False) -> None:
    """Delete the shard sets, runs and caches that the current settings do not use."""
    if unused := listing(preset, show_used=False):
        delete(unused, yes)

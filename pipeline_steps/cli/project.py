"""Commands that lay out and upgrade a working folder."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import typer

from pipeline_steps import PROJECT
from pipeline_steps.store.places import RUNS, SHARDS, keyed_folders
from protocat.errors import InputError

app = typer.Typer()

USERS_FILES = ("params.yaml", "workflow/profiles/slurm/config.yaml")
# These belong to a release, and `upgrade` replaces them.
RELEASE_FILES = (
    "Snakefile",
    "dvc.yaml",
    ".gitignore",
    ".dvcignore",
    "data/README.md",
    "profiles/default/config.yaml",
    "workflow/curves.json",
)


def require_project() -> None:
    if not Path("Snakefile").exists():
        raise InputError(f"{Path.cwd()}: not a working folder, as it has no Snakefile")


def lay_out(name: str, folder: Path) -> None:
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(PROJECT / name, folder / name)


@app.command()
def init(folder: Path) -> None:
    """Lay out a working folder, under git and DVC, in which the pipeline runs."""
    if taken := [name for name in RELEASE_FILES + USERS_FILES if (folder / name).exists()]:
        raise InputError(f"{folder / taken[0]}: exists already; choose another folder")
    if not shutil.which("git"):
        raise InputError("git is not installed, and DVC needs it")
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    if not (folder / ".dvc").exists():
        subprocess.run([sys.executable, "-m", "dvc", "init", "--quiet"], cwd=folder, check=True)
        lay_out(".dvc/config", folder)
    for name in RELEASE_FILES + USERS_FILES:
        lay_out(name, folder)
    print(f"Ready. In {folder}, run: snakemake --cores 8 results/table1.csv")


@app.command()
def upgrade() -> None:
    """Bring the Snakefile, dvc.yaml and the ignore files up to the installed release."""
    require_project()
    for path in map(Path, RELEASE_FILES):
        if not path.exists():
            lay_out(str(path), Path())
        elif path.read_bytes() != (PROJECT / path).read_bytes():
            backups = (Path(f"{path}.old{number or ''}") for number in range(100))
            backup = path.rename(next(name for name in backups if not name.exists()))
            lay_out(str(path), Path())
            print(f"Replaced {path}. Carry over any changes of your own from {backup}.")
    # DVC deletes a folder that it once checked out and no longer owns, unless that has changed.
    for folder in keyed_folders(SHARDS, RUNS):
        if (folder / "manifest.json").exists() and os.access(folder / "manifest.json", os.W_OK):
            (folder / "manifest.json").touch()
    print("Now run `protocat keep`, so that the finished runs are not trained again.")

"""The files with fixed names under results/, which always belong to one experiment.

Each group of them has a receipt: a manifest with their checksums, and with the names of all that
the same settings publish.
"""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from pipeline_steps.store.manifest import Manifest, write_manifest
from pipeline_steps.store.places import CACHE, MODELS, RECEIPTS, RESULTS, keyed_folders
from protocat.files import GENERATED, checksum
from protocat.progress import log

FILES = {
    "table1": [
        *("table1.csv", "table1.md", "table1.tex", "spread.csv", "differences.csv"),
        *("metrics.json", "curves.csv"),
    ],
    "table2": ["table2.csv", "table2.md", "table2.tex", "figure3.png"],
    "sweep": ["sweep.csv"],
    "robustness": ["robustness.csv"],
    "breakdown": [f"by_{n}.{kind}" for n in ("word", "speaker") for kind in ("csv", "md", "tex")],
    "transfer": ["transfer.csv"],
    "report": ["report.html"],
}


def is_intact(name: str, sha256: str) -> bool:
    return Path(name).is_file() and checksum(Path(name)) == sha256


def altered_files(receipt: Manifest) -> list[str]:
    return [name for name, sha in receipt.content["published"].items() if not is_intact(name, sha)]


def receipts() -> list[Manifest]:
    """Those of the files that are there."""
    current = list(filter(None, map(Manifest.find, sorted(RECEIPTS.glob("*")))))
    covered = {name for receipt in current for name in receipt.content["published"]}
    # Format 1 kept a receipt in the cache for every version of a file.
    for folder in keyed_folders(CACHE):
        may_be_one = folder.parent.name == "published" or folder.name.startswith("model-")
        if may_be_one and (old := Manifest.find(folder)) and "published" in old.content:
            names = old.content["published"].keys()
            if not names & covered and not altered_files(old):
                current.append(old)
                covered |= names
    return [r for r in current if any(Path(name).exists() for name in r.content["published"])]


def outsiders(experiment: list[str]) -> list[Manifest]:
    """The receipts of what other settings have published, or runs that were since made again."""
    builds: dict[str, str | None] = {}
    return [r for r in receipts() if r.name not in experiment or r.staleness(builds)]


def withdraw(receipt: Manifest) -> list[str]:
    """Delete its files, which the pipeline can write again. One that was edited stays."""
    files = receipt.content["published"]
    intact = [name for name, sha256 in files.items() if is_intact(name, sha256)]
    for name in intact:
        Path(name).unlink()
        with suppress(OSError):  # a model's folder goes with its last file
            Path(name).parent.rmdir()
    shutil.rmtree(receipt.folder)
    return intact


def withdraw_outsiders(experiment: list[str]) -> None:
    for receipt in outsiders(experiment):
        if names := withdraw(receipt):
            log.warning(
                "withdrew %s, made with other settings or code; the runs are kept", ", ".join(names)
            )


def publish(source: Path, folder: Path, content: dict[str, Any]) -> None:
    """Move the files under `source` to their names, with a receipt in `folder`."""
    files = {RESULTS / name: facts["sha256"] for name, facts in content["files"].items()}
    published = {path.as_posix(): sha256 for path, sha256 in files.items()}
    with FileLock(RECEIPTS / ".lock"):
        if earlier := Manifest.find(folder):
            withdraw(earlier)
        withdraw_outsiders(content["experiment"])
        # The receipt goes first, so that no crash leaves a file that nothing accounts for.
        write_manifest(folder, content | {"files": {}, "published": published})
        for path in files:
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.is_relative_to(MODELS):
                (MODELS / GENERATED).touch()
            path.unlink(missing_ok=True)
            shutil.move(source / path.relative_to(RESULTS), path)


def behind_results() -> set[str]:
    """The names of the shard sets and runs that the published files were made from."""
    return {name for receipt in receipts() for name in receipt.lineage}

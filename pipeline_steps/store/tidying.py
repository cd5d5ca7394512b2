"""Deleting results: only what the pipeline made, inside the working folder, while it is idle."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pipeline_steps.corpora import CORPORA
from pipeline_steps.store.manifest import NAME, BrokenError, Manifest
from pipeline_steps.store.places import CACHE, DVC_OUTPUTS, RUNS, SHARDS, keyed_folders
from pipeline_steps.store.sharing import linked_path
from protocat.errors import InputError

RUNNING = Path(".snakemake/running")
SNAKEMAKE_LOCKS = Path(".snakemake/locks")


def lock_running(kind: int) -> int:
    RUNNING.parent.mkdir(exist_ok=True)
    descriptor = os.open(RUNNING, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        fcntl.flock(descriptor, kind)
    except BlockingIOError:
        os.close(descriptor)
        raise InputError("the pipeline is running here; let it finish, or stop it") from None
    return descriptor


def mark_running() -> None:
    """Until this process ends, however it ends."""
    with suppress(OSError):  # on a file system with no locks, Snakemake's own have to serve
        lock_running(fcntl.LOCK_SH)


@contextmanager
def idle() -> Iterator[None]:
    """Keep the pipeline from starting, and clear the locks of a run that was killed."""
    try:
        descriptor = lock_running(fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        if any(SNAKEMAKE_LOCKS.glob("*")):
            raise InputError(
                f"the pipeline may be running; if not, delete {SNAKEMAKE_LOCKS}"
            ) from None
        yield
        return
    try:
        shutil.rmtree(SNAKEMAKE_LOCKS, ignore_errors=True)
        yield
    finally:
        os.close(descriptor)


def stored_folders() -> list[Path]:
    return keyed_folders(SHARDS, RUNS, CACHE, *DVC_OUTPUTS.values())


def size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def why_untouchable(folder: Path) -> str | None:
    """None for a folder that the pipeline made just here."""
    if folder.resolve() != Path.cwd().resolve() / folder:
        return "elsewhere"
    try:
        name = Manifest.read(folder).name
    except BrokenError:  # unfinished or damaged, so its place has to tell
        is_ours = folder.is_relative_to(CACHE) or folder.parent.name in CORPORA
        return None if is_ours else "not ours"
    except InputError:
        return "unreadable"
    places = [Path(name)]
    if places[0].parents[1] in DVC_OUTPUTS:
        places.append(linked_path(name))
    return None if folder.with_name(folder.name.removesuffix(".partial")) in places else "a copy"


def delete(folder: Path) -> None:
    """A file that someone has put into a finished result stays."""
    manifest = Manifest.find(folder)
    (folder / NAME).unlink(missing_ok=True)  # first, so that no part passes for the whole
    if manifest is None:
        shutil.rmtree(folder)
        return
    for name in manifest.content["files"]:
        (folder / name).unlink(missing_ok=True)
    for inner, _, _ in os.walk(folder, topdown=False):
        with suppress(OSError):
            os.rmdir(inner)

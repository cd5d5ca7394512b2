"""Writing files so that a crash or a full disk never leaves half of one under its name."""

import hashlib
import os
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

GENERATED = ".generated"  # a file that marks its folder's contents as liable to be overwritten
SCRATCH_PREFIX, SCRATCH_SUFFIX = ".protocat-", ".partial"
SCRATCH_GITIGNORE = b"# Proto-CAT's scratch folder, which its next write here removes.\n*\n"


def flush(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())


@contextmanager
def replacing(path: Path, private: bool = False) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of `path` if the block succeeds.

    An existing file's permissions are kept. A new `private` one is for its owner alone.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with scratch_folder(path.parent) as folder:
            scratch = folder / f"new{path.suffix}"
            if private:
                scratch.touch(0o600)
            yield scratch
            flush(scratch)
            if path.is_file():
                copy_permissions(path.stat(), scratch)
            scratch.replace(path)
    except OSError as error:
        if error.errno and (error.filename is None or SCRATCH_PREFIX in str(error.filename)):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise


def take_lock(file: IO[bytes], only_try: bool = False) -> None:
    if sys.platform == "win32":
        raise OSError("no locks")
    import fcntl

    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB if only_try else fcntl.LOCK_EX)


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A folder of one writer's own, hidden from other users and from git, and locked in use."""
    for folder in parent.glob(f"{SCRATCH_PREFIX}*{SCRATCH_SUFFIX}"):
        if is_abandoned(folder):
            shutil.rmtree(folder, ignore_errors=True)
    with (
        TemporaryDirectory(
            SCRATCH_SUFFIX, SCRATCH_PREFIX, parent, ignore_cleanup_errors=True
        ) as name,
        Path(name, ".gitignore").open("wb", buffering=0) as lock,
    ):
        with suppress(OSError):  # some cluster file systems have no locks, so nothing is removed
            take_lock(lock)
        lock.write(
            SCRATCH_GITIGNORE
        )  # only now, lest the folder look abandoned before it is locked
        yield Path(name)


def is_abandoned(folder: Path) -> bool:
    """Whether this is a scratch folder whose writer was killed, and so lost its lock."""
    with suppress(OSError), (folder / ".gitignore").open("rb") as lock:
        take_lock(lock, only_try=True)
        return lock.read() == SCRATCH_GITIGNORE
    return False


def copy_permissions(old: os.stat_result, path: Path) -> None:
    mode = stat.S_IMODE(old.st_mode)
    try:
        os.chown(path, -1, old.st_gid)
    except OSError:  # another group gets only what everyone had
        mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    # Only root may give a file away, and some file systems keep no modes.
    with suppress(OSError):
        os.chown(path, old.st_uid, -1)
    with suppress(OSError):
        path.chmod(mode)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def checksum(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()

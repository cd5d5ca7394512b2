"""Fetching the corpus from its authors' repository, at one commit.

GitHub makes a zip file afresh and promises no checksum for it, so its content is checked instead,
against git's hash of that folder in the commit.
"""

import hashlib
import shutil
import zipfile
import zlib
from pathlib import Path

from pipeline_steps.corpora.download import fetch_from_any, fetch_json
from protocat.errors import InputError

REPOSITORY = "abdulkaderghandoura/arabic-speech-commands-dataset"
COMMIT = "72f3438212ff6cf8fbe5ae8068361840646429bd"
FOLDER, RECORDINGS = "dataset", 12_000


def git_hash(kind: str, content: bytes) -> bytes:
    return hashlib.sha1(f"{kind} {len(content)}\0".encode() + content).digest()


def tree_hash(archive: zipfile.ZipFile, folder: zipfile.Path) -> bytes:
    entries = {}
    for path in folder.iterdir():
        if path.is_dir():
            order, mode, content = f"{path.name}/", "40000", tree_hash(archive, path)
        else:
            is_executable = archive.getinfo(path.at).external_attr >> 16 & 0o100
            mode = "100755" if is_executable else "100644"
            order, content = path.name, git_hash("blob", path.read_bytes())
        entries[order.encode()] = f"{mode} {path.name}\0".encode() + content
    return git_hash("tree", b"".join(entries[name] for name in sorted(entries)))


def unpack(path: Path, tree: str, scratch: Path) -> Path:
    """The folder of words, if the archive is the commit's. If not, a ValueError says why."""
    with zipfile.ZipFile(path) as archive:
        (top,) = zipfile.Path(archive).iterdir()
        names = [name for name in archive.namelist() if name.startswith(f"{top.at}{FOLDER}/")]
        if (count := sum(name.endswith(".wav") for name in names)) != RECORDINGS:
            raise ValueError(f"it has {count} recordings in place of {RECORDINGS}")
        if (found := tree_hash(archive, top / FOLDER).hex()) != tree:
            raise ValueError(f"its git tree hash is {found} in place of {tree}")
        archive.extractall(scratch, names)
    return scratch / top.name / FOLDER


def fetch_release(url: str, raw: Path) -> None:
    address, scratch = f"{url}/repos/{REPOSITORY}", raw / ".unpacking"
    fetched, kept = raw / "dataset.zip.partial", raw / "dataset.zip.mismatch"
    advice = f"Put a copy of github.com/{REPOSITORY} at {raw}, or link one there."
    if kept.exists():
        raise InputError(f"{kept}: failed its check; delete it to download again. {advice}")
    try:
        listed = fetch_json(f"{address}/git/trees/{COMMIT}")["tree"]
        tree = {entry["path"]: entry["sha"] for entry in listed}[FOLDER]
        fetch_from_any([f"{address}/zipball/{COMMIT}"], fetched, None)
    except InputError as error:
        raise type(error)(f"{error}. {advice}") from None
    except (KeyError, TypeError):
        raise InputError(f"{url}: did not list the commit's files. {advice}") from None
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        unpack(fetched, tree, scratch).replace(raw / FOLDER)
    except (ValueError, zipfile.BadZipFile, zlib.error) as error:
        fetched.replace(kept)
        raise InputError(
            f"the download is not commit {COMMIT[:7]} ({error}), so it is kept aside as {kept}. "
            f"Delete it to download again. {advice}"
        ) from None
    shutil.rmtree(scratch)
    fetched.unlink()

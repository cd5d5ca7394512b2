"""What every step has in common: checked inputs, and an output that is whole or absent."""

import atexit
import gc
import json
import logging
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pipeline_steps import keys, manifest
from pipeline_steps.manifest import REPAIR, Manifest
from pipeline_steps.memory import keep_freed_memory
from protocat.errors import InputError
from protocat.files import checksum, flush, write_text

LIBRARIES = ("torch", "torchaudio", "numpy", "av", "opencv-python-headless")
WORK = Path("data/cache/work")


class Result:
    """An input. Each file is checked against the manifest before its path is given out."""

    def __init__(self, folder: Path) -> None:
        self.manifest = Manifest.read(folder)
        self.name: str = self.manifest.content["name"]
        self.settings: dict[str, Any] = self.manifest.content["settings"]
        self.files: list[str] = list(self.manifest.content["files"])
        self.checked: set[str] = set()

    def file(self, name: str) -> Path:
        if name not in self.checked and (damage := self.manifest.damage(name)):
            raise InputError(f"{damage}. {REPAIR}")
        self.checked.add(name)
        return self.manifest.folder / name

    def json(self, name: str) -> Any:
        return json.loads(self.file(name).read_bytes())


class Step:
    def __init__(self, job: dict[str, Any], threads: int) -> None:
        self.job, self.threads = job, threads
        self.settings: dict[str, Any] = job["settings"]
        self.local: dict[str, Any] = job["local"]  # paths and such, which are in no key
        self.inputs = {name: Result(Path(folder)) for name, folder in job["inputs"].items()}
        self.folder = Path(job["folder"])
        self.work = WORK / self.folder.name  # survives a failure, for resuming
        self.out = self.folder.with_name(f"{self.folder.name}.partial")
        self.facts: dict[str, Any] = {}  # for the manifest
        self.counts: dict[str, int] = {}  # of the samples in a file

    def group(self, role: str) -> list[Result]:
        """The inputs named `role/...`, in order."""
        return [result for name, result in self.inputs.items() if name.startswith(f"{role}/")]

    def write_json(self, name: str, content: Any) -> None:
        text = json.dumps(content, indent=1, ensure_ascii=False)
        (self.out / name).write_text(text + "\n", encoding="utf-8")

    def lineage(self) -> dict[str, str]:
        """The build of every shard set and run behind this one."""
        manifests = [result.manifest for result in self.inputs.values()]
        builds = {m.content["name"]: m.build for m in manifests if m.content["kept"]}
        for source in manifests:
            if stale := source.staleness(builds):
                raise InputError(f"{stale}. {REPAIR}")
            builds |= source.content["lineage"]
        return dict(sorted(builds.items()))

    def begin(self) -> None:
        if self.job["code"] != keys.code(*self.job["code"]):
            raise InputError("the code changed while the pipeline was running: run it again")
        self.facts["lineage"] = self.lineage()
        shutil.rmtree(self.out, ignore_errors=True)
        self.out.mkdir(parents=True)
        # A checkpoint made from other inputs must not be resumed.
        marker = self.work / keys.digest(self.facts["lineage"])
        if not marker.exists():
            shutil.rmtree(self.work, ignore_errors=True)
        marker.mkdir(parents=True, exist_ok=True)

    def finish(self) -> None:
        files = {}
        for path in sorted(path for path in self.out.rglob("*") if path.is_file()):
            flush(path)
            name = path.relative_to(self.out).as_posix()
            files[name] = manifest.describe(path)
            if name in self.counts:
                files[name]["count"] = self.counts[name]
        content = {name: self.job[name] for name in ("name", "step", "kept", "settings", "code")}
        content |= {"inputs": {role: result.name for role, result in self.inputs.items()}}
        content |= self.facts | (provenance() if self.job["code"] else {}) | {"files": files}
        if self.job["publishes"]:
            content["published"] = self.publish(list(files))
            content["files"] = {}
        write_text(self.out / manifest.NAME, manifest.sealed(content))
        shutil.rmtree(self.folder, ignore_errors=True)
        self.out.replace(self.folder)
        shutil.rmtree(self.work, ignore_errors=True)

    def publish(self, names: list[str]) -> dict[str, str]:
        """Move the files to their fixed names under results/."""
        published = {}
        for name in names:
            target = Path("results", name)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.unlink(missing_ok=True)  # it may be a link into DVC's cache
            shutil.move(self.out / name, target)
            published[target.as_posix()] = checksum(target)
        return published


def provenance() -> dict[str, Any]:
    commit = None
    if shutil.which("git"):
        command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        commit = subprocess.run(command, capture_output=True, text=True).stdout.strip() or None
    return {"commit": commit, "versions": {name: version(name) for name in LIBRARIES}}


def run(work: Callable[[Step], None]) -> None:
    """The entry point of `python -m pipeline_steps.STEP JOB.json THREADS`."""
    keep_freed_memory()
    gc.freeze()  # what the imports made is never garbage
    gc.enable()
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    job = json.loads(Path(sys.argv[1]).read_bytes())
    leads = os.environ.get("RANK", "0") == "0"
    logging.basicConfig(format=f"{Path(job['folder']).name}: %(message)s")
    logging.getLogger("protocat").setLevel(logging.INFO if leads else logging.ERROR)
    try:
        step = Step(job, int(sys.argv[2]))
        if not leads:  # other ranks compute, and what they write is dropped
            with tempfile.TemporaryDirectory() as nowhere:
                step.out = Path(nowhere)
                return work(step)
        try:
            step.begin()
            work(step)
            step.finish()
        finally:
            shutil.rmtree(step.out, ignore_errors=True)
    except (InputError, OSError, FloatingPointError) as error:
        named = isinstance(error, InputError) or getattr(error, "filename", None)
        sys.exit(f"Error: {error}" if named else f"Error: {job['folder']}: {error}")

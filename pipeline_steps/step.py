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
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, Generic

from pipeline_steps.graph import keys
from pipeline_steps.memory import keep_freed_memory
from pipeline_steps.retries import retry_note
from pipeline_steps.specs import SPECS
from pipeline_steps.store.hashing import digest
from pipeline_steps.store.manifest import BrokenError, Result, SomeSpec, write_manifest
from pipeline_steps.store.places import DVC_OUTPUTS, RECEIPTS, RUNS, WORK
from protocat.errors import InputError
from protocat.files import checksum, flush

LIBRARIES = ("torch", "torchaudio", "numpy", "av", "opencv-python-headless")


class Step(Generic[SomeSpec]):
    def __init__(self, job: dict[str, Any], threads: int) -> None:
        self.job, self.threads = job, threads
        self.spec: SomeSpec = SPECS[job["step"]].parse(job["settings"])  # type: ignore[assignment]
        self.inputs = {role: Result(Path(folder)) for role, folder in job["inputs"].items()}
        self.folder = Path(job["folder"])
        self.work = WORK / Path(job["name"]).name  # survives a failure, for resuming
        self.out = self.folder.with_name(f"{self.folder.name}.partial")
        self.facts: dict[str, Any] = {}  # for the manifest
        self.counts: dict[str, int] = {}  # of the samples in a file

    def group(self, role: str) -> list[Result]:
        """The inputs named `role/...`, in order."""
        return [result for name, result in self.inputs.items() if name.startswith(f"{role}/")]

    def write_json(self, name: str, content: Any) -> None:
        text = json.dumps(content, indent=1, ensure_ascii=False)
        (self.out / name).write_text(text + "\n", encoding="utf-8")

    def lineage(self) -> dict[str, str | None]:
        """The build of every shard set and run behind this one."""
        sources = [result.manifest for role, result in self.inputs.items() if role != "check"]
        builds: dict[str, str | None] = {m.name: m.build for m in sources if m.content["kept"]}
        for source in sources:
            if stale := source.staleness(builds):
                raise BrokenError(stale)
            builds |= source.lineage
        return dict(sorted(builds.items()))

    def begin(self) -> None:
        if keys.changed(self.job["code"]):
            raise InputError("the code changed while the pipeline was running: run it again")
        self.facts["lineage"] = self.lineage()
        shutil.rmtree(self.out, ignore_errors=True)
        self.out.mkdir(parents=True)
        # A checkpoint made from other inputs must not be resumed.
        marker = self.work / digest(self.facts["lineage"])
        if not marker.exists():
            shutil.rmtree(self.work, ignore_errors=True)
        marker.mkdir(parents=True, exist_ok=True)

    def files(self) -> dict[str, dict[str, Any]]:
        files = {}
        for path in sorted(path for path in self.out.rglob("*") if path.is_file()):
            flush(path)
            name = path.relative_to(self.out).as_posix()
            files[name] = {"size": path.stat().st_size, "sha256": checksum(path)}
            if name in self.counts:
                files[name]["count"] = self.counts[name]
        return files

    def finish(self) -> None:
        content = {
            "name": self.job["name"],
            "step": self.job["step"],
            "kept": self.spec.home in DVC_OUTPUTS,
            "settings": self.spec.keyed(),
            "code": self.job["code"],
            "inputs": self.job["keyed_inputs"],
            **self.facts,
            "files": self.files(),
        }
        if self.spec.home == RECEIPTS:
            from pipeline_steps.store.published import publish

            publish(self.out, self.folder, content | {"experiment": self.job["experiment"]})
        else:
            write_manifest(self.out, content | provenance(is_run=self.spec.home == RUNS))
            shutil.rmtree(self.folder, ignore_errors=True)
            self.out.replace(self.folder)
        shutil.rmtree(self.work, ignore_errors=True)


def device_name() -> str:
    """What this process has computed on, as against what it was offered."""
    torch = sys.modules.get("torch")
    return torch.cuda.get_device_name() if torch and torch.cuda.is_initialized() else "cpu"


def provenance(is_run: bool) -> dict[str, Any]:
    """Only a run has a date, commit and device, so that equal shard sets are equal in bytes."""
    facts: dict[str, Any] = {"versions": {name: version(name) for name in LIBRARIES}}
    if is_run:
        facts |= {"finished": datetime.now(UTC).isoformat(timespec="seconds"), "commit": None}
        facts |= {"device": device_name(), "processes": int(os.environ.get("WORLD_SIZE", 1))}
    if is_run and shutil.which("git"):
        command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        described = subprocess.run(command, capture_output=True, text=True)
        facts["commit"] = described.stdout.strip() or None
    return facts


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
        step: Step = Step(job, int(sys.argv[2]))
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
        from pipeline_steps.corpora.download import Unreachable

        if isinstance(error, Unreachable):
            retry_note(Path(sys.argv[1])).touch()
        named = isinstance(error, InputError) or getattr(error, "filename", None)
        sys.exit(f"Error: {error}" if named else f"Error: {job['folder']}: {error}")

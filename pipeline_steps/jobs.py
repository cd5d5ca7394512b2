"""A job is a step with its settings and inputs. Its folder's name ends in a hash of them."""

import json
import time
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from pipeline_steps import keys
from pipeline_steps.manifest import NAME, Manifest
from protocat.files import checksum, write_text

SHARDS, RUNS, CACHE = Path("data/shards"), Path("results/runs"), Path("data/cache")
JOB_FILES = Path(".snakemake/jobs")
LIGHT_HIDDEN = 128


@dataclass(eq=False)
class Job:
    step: str
    home: Path
    label: str
    settings: dict[str, Any]
    inputs: dict[str, "Job"] = field(default_factory=dict)
    code: dict[str, str] = field(default_factory=dict)
    local: dict[str, Any] = field(default_factory=dict)  # passed to the step, but in no key
    after: list["Job"] = field(default_factory=list)  # must run first, but are in no key
    publishes: list[str] = field(default_factory=list)  # fixed names under results/
    reusable: bool = True  # false where the outcome depends on more than the key
    elsewhere: Path | None = None  # a finished copy, in a shared folder
    most_ranks: int = 1

    @cached_property
    def key(self) -> str:
        inputs = {name: job.key for name, job in self.inputs.items()}
        return keys.digest([self.step, self.settings, inputs, self.code])

    @cached_property
    def name(self) -> str:
        return f"{self.home.as_posix()}/{self.label}-{self.key}"

    @property
    def folder(self) -> Path:
        return self.elsewhere or Path(self.name)

    @property
    def outputs(self) -> list[str]:
        return [f"results/{name}" for name in self.publishes] or [str(self.folder / NAME)]

    @property
    def file(self) -> Path:
        return JOB_FILES / f"{self.label}-{self.key}.json"

    @cached_property
    def manifest(self) -> Manifest | None:
        return Manifest.read(self.folder) if (self.folder / NAME).exists() else None

    @cached_property
    def finished(self) -> bool:
        """Decided by content alone, so that neither timestamps nor absent caches rerun a job."""
        if not self.reusable or self.manifest is None:
            return False
        if not self.publishes:
            return True
        published = self.manifest.content["published"].items()
        return (
            all(job.finished for job in self.inputs.values() if not job.is_cache)
            and not self.manifest.staleness({})
            and all(Path(name).is_file() and checksum(Path(name)) == sha for name, sha in published)
        )

    @property
    def is_cache(self) -> bool:
        return self.home.is_relative_to(CACHE)

    @property
    def light(self) -> bool:
        """Only a head on narrow embeddings: sooner done beside others than queued for a GPU."""
        tables = [job for role, job in self.inputs.items() if role.startswith("clean/")]
        return bool(tables) and all(
            table.settings["layer"] != "frontend"
            and table.inputs["encoder"].settings["encoder"]["hidden"] <= LIGHT_HIDDEN
            for table in tables
        )

    def write(self) -> None:
        """The step reads this file. Being new, it also makes Snakemake replace old outputs."""
        inputs = {name: str(job.folder) for name, job in self.inputs.items()}
        content = {
            name: getattr(self, name) for name in ("name", "step", "settings", "code", "local")
        }
        content |= {"folder": self.name, "inputs": inputs, "publishes": self.publishes}
        content |= {"kept": not self.is_cache, "written": time.time()}
        write_text(self.file, json.dumps(content, indent=1))

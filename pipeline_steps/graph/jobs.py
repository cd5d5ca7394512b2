"""A job is a step with its settings and inputs. Its name ends in a hash of them and of its code."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from pipeline_steps.graph import keys
from pipeline_steps.specs.base import Spec
from pipeline_steps.specs.prepare import Acquire, ListClips, WriteShards
from pipeline_steps.specs.publish import Publish
from pipeline_steps.store.hashing import digest
from pipeline_steps.store.kept import Kept
from pipeline_steps.store.manifest import NAME, Manifest
from pipeline_steps.store.places import DVC_OUTPUTS, RECEIPTS, RESULTS
from pipeline_steps.store.published import altered_files
from pipeline_steps.store.sharing import pulled_folders
from protocat.files import write_text

JOB_FILES = Path(".snakemake/jobs")


def name_of(label: str, spec: Spec, inputs: dict[str, str]) -> str:
    """`label` is the name less its key, and `inputs` gives the names of what shapes the result."""
    code = {} if isinstance(spec, WriteShards) else keys.code(*spec.modules())
    return f"{label}-{digest([label, spec.keyed(), inputs, code])}"


@dataclass(eq=False)
class Job:
    spec: Spec
    name: str  # the usual path of its folder
    folder: Path  # where it lies, or will
    inputs: dict[str, "Job"] = field(default_factory=dict)  # by role, such as "encoder/audio"
    keyed_inputs: dict[str, str] = field(default_factory=dict)  # the names of those in its key
    publishes: list[str] = field(default_factory=list)  # fixed names under results/

    @property
    def rule(self) -> str:
        return self.spec.rule()

    @property
    def key(self) -> str:
        return self.name.rpartition("-")[2]

    @property
    def code(self) -> dict[str, str]:
        return keys.code(*self.spec.modules())

    @property
    def is_stored(self) -> bool:
        """Whether it is a shard set or a run, as against a cache or a published file."""
        return self.spec.home in DVC_OUTPUTS

    @property
    def outputs(self) -> list[str]:
        return [str(RESULTS / name) for name in self.publishes] or [str(self.folder / NAME)]

    @property
    def file(self) -> Path:
        return JOB_FILES / f"{Path(self.name).name}.json"

    @cached_property
    def manifest(self) -> Manifest | None:
        if self.publishes:  # a receipt that is damaged or another job's is simply replaced
            receipt = Manifest.find(self.folder)
            return receipt if receipt and receipt.name == self.name else None
        return Manifest.read(self.folder) if (self.folder / NAME).exists() else None

    @cached_property
    def finished(self) -> bool:
        """Decided by content alone, so that neither timestamps nor absent caches rerun a job."""
        if self.manifest is None:
            return False
        if not self.publishes:
            return True
        sources = (job for job in self.inputs.values() if job.is_stored)
        return all(job.finished for job in sources) and not altered_files(self.manifest)

    def write(self, experiment: list[str]) -> None:
        """The file that the step reads. `experiment` names all that these settings publish."""
        content = {
            "name": self.name,
            "folder": str(self.folder),
            "step": self.rule,
            "settings": self.spec.as_json(),
            "code": self.code,
            "inputs": {role: str(job.folder) for role, job in self.inputs.items()},
            "keyed_inputs": self.keyed_inputs,
            "experiment": experiment,
        }
        write_text(self.file, json.dumps(content, indent=1))


class Graph:
    """Every job of the settings, by name. A job that is added twice is one job."""

    def __init__(self) -> None:
        self.jobs: dict[str, Job] = {}
        self.kept, self.pulled = Kept(), pulled_folders()

    def add(
        self,
        spec: Spec,
        label: str,
        inputs: dict[str, Job] | None = None,
        publishes: list[str] | None = None,
    ) -> Job:
        """`label` starts with the corpus, as in "grid/train-feat", unless the job publishes."""
        inputs = inputs or {}
        # A run's own settings and code say what its caches hold, so it is found without them.
        # A check shapes nothing.
        keyed = {
            role: job.name
            for role, job in inputs.items()
            if job.is_stored or (spec.home not in DVC_OUTPUTS and role != "check")
        }
        name = self.kept.stand_in(name_of(f"{spec.home.as_posix()}/{label}", spec, keyed))
        folder = RECEIPTS / label if isinstance(spec, Publish) else self.folder_of(name)
        return self.jobs.setdefault(name, Job(spec, name, folder, inputs, keyed, publishes or []))

    def folder_of(self, name: str) -> Path:
        return self.pulled.get(name, Path(name))


def reads_raw_data(job: Job) -> bool:
    """Such a job's outcome depends on more than its key, so it runs whenever it is needed."""
    return isinstance(job.spec, Acquire | ListClips)

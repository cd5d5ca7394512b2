"""Checking a whole working folder, for `protocat verify`."""

import csv
from pathlib import Path

from pipeline_steps.corpora import CORPORA
from pipeline_steps.corpora.adapter import Adapter
from pipeline_steps.settings import Settings
from pipeline_steps.store import published
from pipeline_steps.store.manifest import NAME, BrokenError, Manifest
from pipeline_steps.store.places import (
    CACHE,
    DVC_OUTPUTS,
    MODELS,
    RESULTS,
    RUNS,
    SHARDS,
    keyed_folders,
)
from pipeline_steps.store.raw import raw_change
from pipeline_steps.store.sharing import pulled_folders
from protocat.errors import InputError

TABLES = ("table1.csv", "table2.csv", "sweep.csv", "robustness.csv", "transfer.csv")
AGAIN = "run the pipeline again"


class Verification:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.manifests: dict[str, Manifest] = {}  # of the sound results, by name
        self.problems: list[str] = []
        self.broken: list[Path] = []  # known to be damaged or stale
        self.builds: dict[str, str | None] = {}
        self.check_folders()
        self.receipts = published.receipts()
        for receipt in self.receipts:
            self.check_published(receipt)
        self.check_for_strays()
        self.check_one_experiment()
        self.check_raw_data()

    def check_folders(self) -> None:
        shared = [self.settings.shared_shards] if self.settings.shared_shards else []
        pulled = list(pulled_folders().values())
        for folder in keyed_folders(*DVC_OUTPUTS.values(), *shared, SHARDS, RUNS, CACHE):
            try:
                if folder.suffix == ".partial" or not (folder / NAME).exists():
                    continue
                manifest = Manifest.read(folder)
                for name in manifest.content["files"]:
                    manifest.check_file(name)
                # DVC may hold a colleague's build of what the store has too, which nothing uses.
                if folder.is_relative_to("data/dvc") and folder not in pulled:
                    continue
                if "published" not in manifest.content:
                    if stale := manifest.staleness(self.builds):
                        raise BrokenError(stale)
                    self.manifests[manifest.name] = manifest
            except BrokenError as error:
                self.problems.append(error.cause)
                self.broken.append(folder)
            except (InputError, OSError) as error:
                self.problems.append(str(error))

    def check_published(self, receipt: Manifest) -> None:
        for name in published.altered_files(receipt):
            cause = "is not as the pipeline wrote it" if Path(name).exists() else "missing"
            self.problems.append(f"{name}: {cause}; {AGAIN}")
        first = next(iter(receipt.content["published"]))
        inputs = set(receipt.content["inputs"].values())
        for name, build in receipt.lineage.items():
            source = self.manifests.get(name)
            # A clone may have a table's runs without all that those were made from.
            if source.build != build if source else name in inputs:
                state = "has been made again since" if source else "is missing or broken"
                self.problems.append(f"{first}: was made from {name}, which {state}; {AGAIN}")
                break

    def check_for_strays(self) -> None:
        known = {name for receipt in self.receipts for name in receipt.content["published"]}
        names = [RESULTS / name for files in published.FILES.values() for name in files]
        corpora = dict.fromkeys([*CORPORA, *self.settings.corpora])
        names += [path for corpus in corpora for path in sorted((MODELS / corpus).glob("[!.]*"))]
        for path in names:
            if path.exists() and path.as_posix() not in known:
                self.problems.append(
                    f"{path}: no run is known to have made it; {AGAIN} or delete it"
                )

    def check_one_experiment(self) -> None:
        """The last to be published names all the others, unless git has put back an older one."""
        experiments = [r.content.get("experiment") for r in self.receipts]
        if not any(experiments):
            return
        outside = [[r for r in self.receipts if r.name not in e] for e in experiments if e]
        if all(outside):
            table = RESULTS / TABLES[0]
            others = next((some for some in outside if table not in files_of(some)), outside[0])
            self.problems += [
                f"{path}: belongs to another experiment than the rest of {RESULTS}; {AGAIN}"
                for path in files_of(others)
            ]

    def check_raw_data(self) -> None:
        """Of the shard sets behind the published files."""
        for name in sorted(published.behind_results()):
            if (shards := self.manifests.get(name)) and Path(name).is_relative_to(SHARDS):
                try:
                    change = raw_change(shards, self.adapter_of(shards), remember=False)
                except InputError as error:
                    change = str(error).rstrip(".")
                if change:
                    self.problems.append(f"{change}; {AGAIN}")

    def adapter_of(self, shards: Manifest) -> Adapter:
        """With the options that the shards were made with, and today's paths to the raw data."""
        settings = shards.content["settings"]
        today = self.settings.adapter(settings["corpus"])
        then = shards.content.get("options", settings)
        return type(today)(today.Options(**{n: then.get(n, v) for n, v in today.options}))

    def rows(self) -> list[tuple[str, dict[str, str]]]:
        """Of every table that is there, each with the table's name."""
        rows = []
        for table in TABLES:
            if (path := RESULTS / table).is_file():
                with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
                    rows += [(table, row) for row in csv.DictReader(file, restval="")]
        return rows


def files_of(receipts: list[Manifest]) -> list[Path]:
    return [Path(name) for receipt in receipts for name in receipt.content["published"]]

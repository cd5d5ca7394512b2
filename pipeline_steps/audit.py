"""Checking a whole working folder, for `protocat verify`."""

import csv
import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from statistics import fmean

from pipeline_steps import keys, settings
from pipeline_steps.jobs import CACHE, RUNS, SHARDS
from pipeline_steps.manifest import NAME, REPAIR, Manifest
from pipeline_steps.reporting.scores import IDENTITY, MEASURES
from protocat.errors import InputError

TABLES = ("table1.csv", "table2.csv", "sweep.csv", "robustness.csv")


def stored_folders() -> list[Path]:
    return sorted(
        path for home in (SHARDS, RUNS, CACHE) for path in home.glob("*/*") if path.is_dir()
    )


def size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


class Audit:
    def __init__(self) -> None:
        self.manifests: dict[str, Manifest] = {}
        self.problems: list[str] = []
        self.broken: list[Path] = []  # that we may delete
        self.rows: list[tuple[str, dict[str, str]]] = []
        own = stored_folders()
        shared = settings.load({}).shared_shards
        for folder in [*own, *(sorted(shared.glob("*/*")) if shared else [])]:
            if (
                (folder / NAME).exists()
                and folder.suffix != ".partial"
                and (found := self.check(folder))
            ):
                self.problems += found
                self.broken += [folder] * (folder in own)
        for table in TABLES:
            if (path := Path("results", table)).exists():
                self.check_table(path)

    def check(self, folder: Path) -> list[str]:
        try:
            manifest = Manifest.read(folder)
        except InputError as error:
            return [str(error).removesuffix(f" {REPAIR}")]
        self.manifests[manifest.content["name"]] = manifest
        found = [manifest.damage(name) for name in manifest.content["files"]]
        if "published" not in manifest.content:
            with suppress(InputError):  # an input's damaged manifest is reported on its own
                found.append(manifest.staleness({}))
        return list(filter(None, found))

    def check_table(self, path: Path) -> None:
        with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            for line, row in enumerate(csv.DictReader(file, restval=""), 2):
                self.rows.append((path.name, row))
                if cause := self.disagreement(row):
                    self.problems.append(f"{path}, line {line}: {cause}; run the pipeline again")

    def runs_of(self, row: dict[str, str]) -> list[Manifest | None]:
        return [self.manifests.get(f"{RUNS}/{name}") for name in row.get("run", "").split(";")]

    def disagreement(self, row: dict[str, str]) -> str | None:
        cases = []
        for run in self.runs_of(row):
            if run is None or run.folder in self.broken or run.content["step"] != "evaluate":
                return f"its run {row.get('run')} is missing or broken"
            summary = json.loads((run.folder / "scores.json").read_bytes())
            for case in (summary | case for case in summary["cases"]):
                identity = (*IDENTITY, "episodes")
                expected = {"modality": "audio-visual", "condition": "clean"} | row
                if all(str(case[name]) == expected.get(name, case[name]) for name in identity):
                    cases.append(case)
        for measure in MEASURES:
            if (
                not cases
                or abs(fmean(case[measure] for case in cases) - number(row.get(measure))) > 0.0051
            ):
                return f"{measure} is not what run {row['run']} scored"
        return None

    def traces(self, in_full: bool) -> Iterator[str]:
        """Where each row of Table 1 came from or, `in_full`, each row of every table."""
        for table, row in self.rows:
            if in_full or table == TABLES[0]:
                names = (
                    row.get(name)
                    for name in ("corpus", "method", "variant", "modality", "condition")
                )
                title = " ".join(filter(None, names))
                for run in filter(None, self.runs_of(row)):
                    yield f"{table}: {title} <- {run.folder} ({origin(run)})"
                    for name in run.content["lineage"] if in_full else []:
                        source = self.manifests.get(name)
                        about = (
                            f"({origin(source)}) {json.dumps(source.content['settings'])}"
                            if source
                            else "(not here)"
                        )
                        yield f"    <- {name} {about}"


def number(text: str | None) -> float:
    try:
        return float(text or "")
    except ValueError:
        return float("inf")


def origin(run: Manifest) -> str:
    if not (code := run.content["code"]):
        return f"raw data {run.content['raw']}"
    changed = [module for module, old in code.items() if keys.source_hash(module) != old]
    state = f"since changed: {', '.join(changed)}" if changed else "code as now"
    return f"commit {run.content['commit'] or 'none'}, {state}"

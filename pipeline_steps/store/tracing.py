"""Where each row of a table came from, for `protocat verify`."""

import json
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version

from pipeline_steps.graph import keys
from pipeline_steps.store.kept import Kept
from pipeline_steps.store.manifest import Manifest
from pipeline_steps.store.places import RUNS
from pipeline_steps.store.verify import TABLES, Verification

ROW_NAMES = ("corpus", "method", "variant", "modality", "condition")
installed = cache(version)


def origin(result: Manifest, kept: Kept) -> str:
    """What made a result, and what has changed since."""
    content = result.content
    facts = [f"raw data {content['raw']}" if "raw" in content else f"commit {content['commit']}"]
    if entry := kept.latest.get(result.name):
        facts.append(f"kept on {entry['date']}")
    if content["format"] == 1:
        facts.append("made by 0.2.0 or earlier")
    elif changed := keys.changed(content["code"]):
        facts.append(f"since changed: {', '.join(changed)}")
    else:
        facts.append("code as now")
    for library, then in content.get("versions", {}).items():
        if then != installed(library):
            facts.append(f"{library} was {then} and is {installed(library)}")
    return "; ".join(facts)


def traces(checked: Verification, in_full: bool) -> Iterator[str]:
    """Each row of Table 1 with its run or, `in_full`, every table's rows with all behind them."""
    kept = Kept()
    for table, row in checked.rows():
        if not in_full and table != TABLES[0]:
            continue
        title = " ".join(row[name] for name in ROW_NAMES if row.get(name))
        runs = (checked.manifests.get(f"{RUNS}/{name}") for name in row.get("run", "").split(";"))
        for run in filter(None, runs):
            yield f"{table}: {title} <- {run.folder} ({origin(run, kept)})"
            for name in run.lineage if in_full else []:
                if source := checked.manifests.get(name):
                    settings = json.dumps(source.content["settings"])
                    yield f"    <- {name} ({origin(source, kept)}) {settings}"
                else:
                    yield f"    <- {name} (not here)"

"""What happens once before any job, whether Snakemake or DVC was called."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pipeline_steps import params
from pipeline_steps.graph.plan import Plan
from pipeline_steps.store.sharing import take_in_pulled
from protocat.errors import InputError

DVC_FILE = Path("dvc.yaml")


def refuse_unsafe_folders() -> None:
    if "/.dvc/tmp/exps/" in f"{Path.cwd().as_posix()}/":
        raise InputError(
            "`dvc exp run --temp` and `--queue` work in a copy that lacks the data, and delete it "
            "with all that was trained. Use plain `dvc exp run`: every setting's runs are kept."
        )
    if DVC_FILE.exists() and b"- results/runs/" in DVC_FILE.read_bytes():
        raise InputError(
            f"{DVC_FILE}: is from 0.2.0, and lets DVC delete finished runs. "
            "Run `protocat upgrade`, and then `protocat keep`."
        )


def start(config: Mapping[str, Any], record: bool) -> Plan:
    """Without `record`, as in a dry run, no file is changed."""
    refuse_unsafe_folders()
    settings = params.load(config)
    if record:
        take_in_pulled()
    plan = Plan(settings, record)
    for notice in plan.check_raw_data():
        print(notice, file=sys.stderr)
    return plan

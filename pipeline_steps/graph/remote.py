"""A job on a cluster plans again on its node, and must find what the run that sent it found."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pipeline_steps import params
from pipeline_steps.graph.jobs import JOB_FILES
from pipeline_steps.graph.plan import Plan
from pipeline_steps.store.hashing import digest

COPY = "PROTOCAT_PARAMS"  # names a copy of params.yaml, as the user may edit the file meanwhile


def read_params() -> bytes:
    return params.PARAMS.read_bytes() if params.PARAMS.exists() else b""


def hand_over(content: bytes) -> None:
    """Jobs inherit the environment that they are submitted from."""
    path = JOB_FILES / f"params-{digest(content.hex())}.yaml"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    os.environ[COPY] = str(path)


def plan(config: Mapping[str, Any]) -> Plan:
    return Plan(params.load(config, Path(os.environ.get(COPY, params.PARAMS))))

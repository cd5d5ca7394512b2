"""Hashes that name a result: of its settings, its code and its raw data."""

import ast
import hashlib
import json
import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

SOURCE = Path(__file__).parents[1]
# Registries list everything, and a job's settings hold the entry that it uses. The rest is
# bookkeeping, which shapes no result.
NOT_CODE = {
    "protocat.methods",
    "protocat.errors",
    "protocat.files",
    "protocat.progress",
    "pipeline_steps.corpora",
    "pipeline_steps.step",
    "pipeline_steps.manifest",
}
SAMPLE_BYTES = 1024


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def source_file(module: str) -> Path | None:
    stem = SOURCE.joinpath(*module.split("."))
    return next((p for p in (stem.with_suffix(".py"), stem / "__init__.py") if p.is_file()), None)


@cache
def source_text(module: str) -> str:
    path = source_file(module)
    return path.read_text(encoding="utf-8") if path else ""


def source_hash(module: str) -> str:
    """Of a module, and of the template of the same name if it has one."""
    template = SOURCE.joinpath(*module.split(".")).with_suffix(".html")
    return digest(source_text(module) + (template.read_text("utf-8") if template.exists() else ""))


@cache
def imports(module: str) -> set[str]:
    names = set()
    for node in ast.walk(ast.parse(source_text(module))):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            package = module.split(".")[: -node.level] if node.level else []
            origin = ".".join([*package, *filter(None, [node.module])])
            names |= {origin, *(f"{origin}.{alias.name}" for alias in node.names)}
    ours = {name for name in names if name.startswith(("protocat.", "pipeline_steps."))}
    return {name for name in ours - NOT_CODE if source_file(name)}


@cache
def code(*modules: str) -> dict[str, str]:
    """A hash for each of these modules and for every one of ours that they import."""
    found, waiting = set(), set(modules)
    while waiting:
        found.add(module := waiting.pop())
        waiting |= imports(module) - found
    return {module: source_hash(module) for module in sorted(found)}


def fingerprint(root: Path, files: Iterable[Path], sample: bool = True) -> str:
    """Of names and sizes and, with `sample`, of a little from each file's middle and end."""
    total = hashlib.sha256()
    skip = len(str(root)) + 1
    for name in sorted(map(str, files)):
        try:
            size = os.stat(name).st_size
            total.update(f"{name[skip:]} {size}\n".encode(errors="replace"))
            if sample:
                with open(name, "rb", buffering=0) as file:
                    for offset in (size // 2, max(size - SAMPLE_BYTES, 0)):
                        total.update(os.pread(file.fileno(), SAMPLE_BYTES, offset))
        except OSError:
            continue  # preparation lists unreadable files
    return total.hexdigest()[:12]

"""The steps that the workflow runs: each reads files, calls `protocat`, and writes files."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
# The Snakefile, workflow/ and so on: inside a wheel, or beside this package in a checkout.
PROJECT = _PACKAGE / "project" if (_PACKAGE / "project").is_dir() else _PACKAGE.parent

"""Running `protocat` in this process, which spares each test the import of torch."""

import io
import os
import subprocess
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from unittest.mock import patch

import pytest

from pipeline_steps.cli import main

NOBODY = 65534


def protocat(*arguments, fails=False):
    output = io.StringIO()
    with (
        patch("sys.argv", ["protocat", *map(str, arguments)]),
        redirect_stdout(output),
        redirect_stderr(output),
        pytest.raises(SystemExit) as stop,
    ):
        main()
    code = stop.value.code
    printed = output.getvalue() + (code if isinstance(code, str) else "")
    assert bool(code) == fails, printed
    return printed


def staged_by_git(folder):
    subprocess.run(["git", "init", "-q"], cwd=folder, check=True)
    subprocess.run(["git", "add", "--all"], cwd=folder, check=True)
    return set(subprocess.check_output(["git", "ls-files"], cwd=folder, text=True).splitlines())


@contextmanager
def unprivileged():
    """Permissions do not bind root."""
    user = os.geteuid()
    os.seteuid(user or NOBODY)
    try:
        yield
    finally:
        os.seteuid(user)

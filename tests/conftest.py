import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from tests.projects import Project

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["DVC_NO_ANALYTICS"] = "1"
for role in ("AUTHOR", "COMMITTER"):
    os.environ |= {f"GIT_{role}_NAME": "test", f"GIT_{role}_EMAIL": "test@example.org"}
os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])


@pytest.fixture(scope="session")
def shared():
    """GRID, sample recordings and the release's outputs, which are not part of the repository."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{folder} is absent")
    return folder


@pytest.fixture
def project(tmp_path):
    return Project.create(tmp_path / "a project")


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """A tiny demo that has been run to its table. Copy it before changing it."""
    project = Project.create(tmp_path_factory.mktemp("built") / "a project")
    project.snakemake()
    return project


@pytest.fixture
def copy(built, tmp_path):
    return built.copied(tmp_path / "the copy")

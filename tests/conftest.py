import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from tests.projects import TINY, Project

TINY_MODEL = TINY | {
    "preset": "folder",
    "methods": ["protocat-robust"],
    "folder": {"clip_frames": 17},
    "video": {"widths": [8, 16], "hidden": 16, "downscale": 4},
    "audio": {"model": "resnet", "widths": [32], "hidden": 16},
    "pretrain": {"epochs": 20, "batch": 16},
    "overrides": {"protocat-robust": {"epochs": 1, "episodes": 10}},
    "calibration_episodes": 50,
    "sweep": {"ways": 2},
}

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
def sharded(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("sharded"))
    (project / "params.yaml").write_text(json.dumps(TINY))
    project.made("shards")
    return project


@pytest.fixture
def bare(sharded, tmp_path):
    """Settings and shards alone, which is all that planning and `Project.make` need."""
    return sharded.copied(tmp_path / "a project")


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """A tiny demo that has been run to its table. Copy it before changing it."""
    project = Project.create(tmp_path_factory.mktemp("built") / "a project")
    project.snakemake()
    return project


@pytest.fixture
def copy(built, tmp_path):
    return built.copied(tmp_path / "the copy")


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """Trained on generated takes of "word 0" to "word 19". Copy it before enrolling."""
    from tests.recordings import write_take  # other tests run without PyAV

    project = Project.create(tmp_path_factory.mktemp("recogniser") / "my words", TINY_MODEL)
    for word in (f"word {number}" for number in range(20)):
        for seed in range(8):
            write_take(project / "data/raw/folder" / word / f"{seed}.mp4", word, seed)
    project.snakemake("results/models/folder/model.json")
    return project / "results/models/folder"


@pytest.fixture(scope="session")
def wordless(tmp_path_factory):
    """A starter model. Copy it before enrolling."""
    from protocat.recognition import Recogniser

    return Recogniser.new(tmp_path_factory.mktemp("starter") / "model").bundle.folder


@pytest.fixture
def served(wordless, tmp_path):
    from tests.pages import serving

    with serving(shutil.copytree(wordless, tmp_path / "my words")) as served:
        yield served

"""Generated sound files, and the steps up to a class split, run in this process."""

import contextlib
import json
import re
import zlib

import numpy as np

from pipeline_steps.graph.plan import upstream
from pipeline_steps.store.manifest import Result
from pipeline_steps.store.split import Split
from protocat.media.clip import to_wav
from tests.projects import ROOT, TINY, Project, run_here

WORDS = ["no", "thank you", "007", "NA", "naïve", "=1+1", "up", "down"]
SMALL = {name: value for name, value in TINY.items() if name not in ("preset", "demo")}


def spoken(word, *take):
    """0.6 s with a tone that stands for the word, and noise that is this take's own."""
    rng = np.random.default_rng(zlib.crc32(repr([word, take]).encode()))
    tone = np.sin(np.arange(4800) * (1 + zlib.crc32(word.encode()) % 100 / 60))
    return np.pad(3000 * tone + rng.normal(0, 1000, 4800), 2400)


def write_sound(path, *sounds):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(to_wav(np.concatenate(sounds)))
    return path


def bare_project(root, **settings):
    """With no git or DVC, which take seconds."""
    root.mkdir(parents=True, exist_ok=True)
    (root / "params.yaml").write_text(json.dumps(settings))
    return Project(root)


def prepared(project, until="split", **settings):
    """The class split, or only the result of another job of the experiment."""
    experiment = project.plan(**settings).experiments[0]
    with contextlib.chdir(project.root):
        for job in upstream([getattr(experiment, until)]):
            job.write([])
            run_here(job)
    if until != "split":
        return Result(project / getattr(experiment, until).folder)
    return Split({n: Result(project / getattr(experiment, n).folder) for n in ("shards", "split")})


def speakers_by_part(split):
    return {part: set(split.column(part, "speaker")) for part in ("train", "val", "test")}


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)

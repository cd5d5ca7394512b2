"""A user's own methods, encoders and options, starting from the examples in the docs."""

import contextlib
import json
import re
import shutil

import numpy as np
import pytest
from ruamel.yaml import YAML

from pipeline_steps.graph.keeping import Keeper
from pipeline_steps.params import load
from protocat.errors import InputError
from protocat.media.clip import Clip
from protocat.recognition.bundle import Bundle
from tests.projects import ROOT, remade, rules_run

METHOD, ENCODER = "methods/cosine.py", "encoders/bands.py"


def add(project, file):
    """Do as the docs say."""
    page = "adding-a-method.md" if file == METHOD else "encoders.md"
    text = (ROOT / "docs" / page).read_text().partition(f"`{file}`")[2]
    code, settings = (
        re.search(f"```{kind}\n(.*?)```", text, re.S)[1] for kind in ("python", "yaml")
    )
    (project / file).parent.mkdir(exist_ok=True)
    (project / file).write_text(code)
    project.set(**YAML(typ="safe").load(settings))


@pytest.fixture
def own(bare):
    add(bare, METHOD)
    add(bare, ENCODER)
    bare.set(modalities=["audio"])
    return bare


def test_the_documented_method_and_encoder_run_and_nothing_else_does(project):
    project.set(methods=["protonet"], modalities=["audio-visual"])
    project.made("runs")
    add(project, METHOD)
    output = project.snakemake(cores=1)
    assert rules_run(output) == {"try_out", "metatrain", "evaluate", "table1"}
    assert output.count("rule metatrain:") == output.count("rule evaluate:") == 1
    assert [row["method"] for row in project.rows()] == ["protonet", "cosine"]
    add(project, ENCODER)
    made = [job.folder.name for job in project.made("runs")]
    assert [name[:19] for name in made if name.startswith("encoder")] == ["encoder-audio-bands"]


def test_only_an_edit_of_its_code_or_options_reruns_its_own_jobs(own):
    first = own.plan()
    own.edit(METHOD, "    def prepare", "    # A comment.\n    def prepare")
    own.edit(ENCODER, "Log mel", "Mel")
    assert remade(first, own.plan()) == set()
    its_own = {f"{kind}-cosine" for kind in ("train", "scores", "sweep", "robustness")}
    assert remade(first, own.plan(method_options={"cosine": {"scale": "16"}})) == set()
    assert remade(first, own.plan(method_options={"cosine": {"scale": 4}})) == its_own
    own.edit(METHOD, "self.base.mean(dim=0)", "self.base.mean(0)")
    second = own.plan()
    assert remade(first, second) == its_own
    own.edit(ENCODER, "1e-3", "1e-4")
    encoders = {label for label in remade(second, own.plan()) if label.startswith("encoder")}
    assert encoders == {"encoder-audio-bands"}


def test_keep_accepts_the_runs_after_an_edit(own):
    own.made("runs")
    own.edit(METHOD, "self.base.mean(dim=0)", "self.base.mean(0)")
    own.edit(ENCODER, ".mT", ".transpose(1, 2)")
    with contextlib.chdir(own.root):
        assert not any(job.finished for job in own.plan().runs)
        Keeper(load({})).keep()
    assert own.made("runs") == []


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        (METHOD, "def prepare(self)", "def prepare(self", r", line \d+: "),
        (METHOD, "import torch\n", "from encoders.bands import *\n", ", line 3: imports another"),
        (METHOD, "import torch\n", "import no_such_package\n", ", line 3: ModuleNotFoundError"),
        (METHOD, "unit(prototypes", "unit(protos", ", line 21: NameError"),
        (METHOD, "episodes.join(self.base, episodes.prototypes)", "self.base[None]", ": gave"),
        (METHOD, "Cosine(Head)", "Cosine(nn.Module)", ": Cosine must be a subclass"),
        (METHOD, "scale: float", "scales: float", ": method_options.cosine.scale: .* 'scales'"),
        (METHOD, "exportable = True", "exportable = 'yes'", ", line 10: exportable must be"),
        (ENCODER, ".mT", "", r": gave \[2, 48, \d+\]"),
        (ENCODER, "width: int", "width: str", ": audio.options.width: Input should be a valid str"),
    ],
)
def test_a_mistake_names_its_file_before_any_training(own, file, old, new, message):
    own.edit(file, old, new)
    with pytest.raises(InputError, match=f"^{file}{message}"):
        own.made("runs")
    assert not list(own.root.glob("results/runs/*/encoder-*"))


def test_options_reach_a_built_in_method_and_its_bundle(bare):
    bare.set(methods=["protocat-plus"], modalities=["audio"])
    bare.set(method_options={"protocat-plus": {"over": "frame"}})
    with pytest.raises(InputError, match="protocat-plus.over: Input should be 'classes' or"):
        bare.made("model")
    bare.set(method_options={"protocat-plus": {"over": "frames"}})
    bare.made("model")
    bundle = Bundle(bare / "results/models/demo")
    assert bundle.model("audio").method.adapters["audio"].over == "frames"


def test_a_bundle_runs_its_own_code_only_once_that_code_is_trusted(own, tmp_path, monkeypatch):
    own.set(methods=["cosine"])
    own.made("model")
    folder = shutil.copytree(own / "results/models/demo", tmp_path / "mine")
    with pytest.raises(InputError, match=f"{ENCODER}, {METHOD}") as refusal:
        Bundle(folder).model("audio")
    monkeypatch.setenv(*re.search(r"export (\w+)=(\w+)", str(refusal.value)).groups())
    embedded = Bundle(folder).model("audio").embed([Clip(None, np.ones(8320, np.int16))])
    assert embedded["audio"].shape[-1] == 48

    (folder / METHOD).write_text("raise SystemExit")
    with pytest.raises(InputError, match="If you wrote it"):
        Bundle(folder).model("audio")
    card = json.loads((folder / "model.json").read_text())
    card["class"]["path"] = f"../{own.root.name}/{METHOD}:Cosine"
    (folder / "model.json").write_text(json.dumps(card))
    with pytest.raises(InputError, match="lacks its own code"):
        Bundle(folder).model("audio")

    own.set(start_from=str(folder), methods=["protonet"], audio={"model": "resnet"})
    assert own.plan().experiments[0].encoder("audio").spec.encoder.options == {"width": 48}
    (own / ENCODER).unlink()
    with pytest.raises(InputError, match="if you trust it, copy it to encoders/"):
        own.plan()

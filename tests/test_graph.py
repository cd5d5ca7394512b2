"""The workflow as Snakemake's own tools show it, and which jobs each target takes."""

import re
import shutil
import zipfile

import pytest

from pipeline_steps.graph.plan import upstream
from tests.projects import CROPPING, ROOT, TABLE, TRAINING, rules_run

TO_THE_TABLE = CROPPING | {"split", "check", "pretrain", "embed", "metatrain", "evaluate", "table1"}


def drawn_rules(dot):
    return re.findall(r'label = "(\w+)', dot)


def test_finished_jobs_stay_in_the_graph(built):
    jobs = upstream([built.plan().outputs["table1"]])
    assert sorted(drawn_rules(built.snakemake(TABLE, "--dag"))) == sorted(job.rule for job in jobs)
    assert set(drawn_rules(built.snakemake(TABLE, "--rulegraph"))) == TO_THE_TABLE
    summary = [line.split("\t") for line in built.snakemake(TABLE, "--summary").splitlines()]
    settled = {cells[0] for cells in summary if cells[-1] == "no update"}
    assert settled == {path for job in jobs for path in job.outputs}


def test_the_rules_name_every_input_of_every_job(project):
    project.set(methods=["protocat", "protocat-robust"])
    listed = re.findall(r"input: (.*)\n +output: ([^,\n]*)", project.snakemake("all", "--dry-run"))
    shown = {output: set(inputs.split(", ")) for inputs, output in listed}
    for job in upstream(project.plan().target("all")):
        wanted = {path for source in job.inputs.values() for path in source.outputs}
        assert shown.get(job.outputs[0], set()) == wanted, job.name


def test_the_readme_shows_the_rule_graph(project):
    project.set(methods=["protocat", "protocat-robust"])
    dot = project.snakemake(TABLE, "--rulegraph")
    names = dict(re.findall(r'(\d+)\[label = "(\w+)', dot))
    edges = {(names[a], names[b]) for a, b in re.findall(r"(\d+) -> (\d+)", dot)}
    drawn = set(re.findall(r"(\w+) --> (\w+)", (ROOT / "README.md").read_text()))
    assert drawn <= edges
    assert {rule for edge in drawn for rule in edge} == set(names.values())


def test_forcerun_retrains_and_all_that_follows_runs_again(copy):
    weights = copy.one("results/runs/demo/encoder-audio-*/encoder.safetensors")
    before, table = weights.stat().st_mtime_ns, copy.rows()
    ran = rules_run(copy.snakemake(TABLE, "--forcerun", "pretrain"))
    assert ran == {"pretrain", "embed", "metatrain", "evaluate", "table1"}
    assert weights.stat().st_mtime_ns > before
    assert copy.rows() == table


def test_absent_caches_are_made_only_for_a_job_that_needs_them(copy):
    shutil.rmtree(copy / "data/cache")
    shutil.rmtree(copy / "data/raw")
    assert copy.due() == set()
    assert copy.due(TABLE, "--config", "shots=2") == {"check", "embed", "evaluate", "table1"}
    forced = copy.due(TABLE, "--forcerun", "metatrain")
    assert forced == {"check", "embed", "metatrain", "evaluate", "table1"}


def test_snakemakes_own_notes_never_repeat_finished_work(copy):
    """They call a job incomplete if Snakemake died before it, and notice any edit of a rule."""
    copy.with_own_code()
    rules = copy / "workflow/rules/common.smk"
    rules.write_text(rules.read_text().replace("2>&1 |", "2>&1  |"))
    (copy / ".snakemake/metadata").rename(copy / "notes")
    shutil.copytree(copy / "notes", copy / ".snakemake/metadata")
    for note in (copy / "notes").iterdir():
        (copy / ".snakemake/incomplete" / note.name).write_text('{"external_jobid": null}')
    assert copy.due(TABLE, "--rerun-incomplete") == set()


def test_a_dry_run_changes_no_file(project, copy):
    for folder in (project, copy):
        before = folder.snapshot()
        assert "pretrain" in folder.due("all", "--config", "seed=3")
        assert folder.snapshot() == before


def test_another_split_and_repeats_crop_nothing_and_need_no_raw_data(copy):
    shutil.rmtree(copy / "data/raw")
    shutil.rmtree(copy / "data/cache")
    copy.set(methods="protonet", modalities="audio")
    assert not copy.due(TABLE, "--config", "split=5") & CROPPING
    assert not copy.make(repeats=3) & CROPPING
    assert len({tuple(copy.split(split=number)[1]["words"]) for number in range(3)}) == 3
    assert copy.rows()[0]["run"].count(";") == 2


@pytest.mark.parametrize("target", ["all", "model"])
def test_targets_follow_the_methods_and_modalities(project, target):
    output = project.snakemake(target, "-n", "--config", "methods=protonet", "modalities=audio")
    made = re.findall(r"output: (\S+?),?\s", output)
    assert not [path for path in made if re.search("video|protocat|table2", path)]
    assert [output.count(f"rule {rule}:") for rule in sorted(TRAINING)] == [0, 1, 1]
    published = [path for path in made if not re.match("data/|results/runs/", path)]
    assert "results/models/demo/model.json" in published
    assert (len(published) == 1) == (target == "model")


def test_table_2_can_still_be_asked_for_by_name(project):
    assert "table2" in project.due("results/table2.csv", "--config", "methods=protonet")


def test_a_model_that_the_settings_cannot_give_is_one_plain_error(project):
    for target, message in [("model", "can be exported"), ("results/models/grid/model.json", "no")]:
        output = project.snakemake(target, "--config", "methods=maml", fails=True)
        assert re.search(f"^Error: .*{message}", output, re.MULTILINE)
        assert "Traceback" not in output


def test_snakemakes_report_holds_the_table_with_its_caption(copy):
    copy.snakemake(TABLE, "--report", "archive.zip")
    with zipfile.ZipFile(copy / "archive.zip") as archive:
        files = {name.rpartition("/")[2]: archive.read(name) for name in archive.namelist()}
    assert files["table1.csv"] == (copy / TABLE).read_bytes()
    assert b"their harmonic mean on test episodes" in files["report.html"]


def test_planning_loads_no_torch(project):
    (project / "torch").mkdir()
    (project / "torch/__init__.py").write_text("raise SystemExit('torch was imported')")
    assert "pretrain" in project.due("all")

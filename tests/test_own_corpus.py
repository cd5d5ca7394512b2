"""A corpus and a preset as files in the working folder, starting from the docs' example."""

import pytest

from pipeline_steps.params import read_yaml
from protocat.errors import InputError
from tests.projects import Project, rules_run
from tests.voices import SMALL, WORDS, bare_project, examples, spoken, write_sound

CORPUS, PRESET = "corpora/commands.py", "presets/commands.yaml"


def add_example(project):
    for text in examples("corpora.md", "python") + examples("corpora.md", "yaml"):
        path = project / text.splitlines()[0].removeprefix("# ")
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
    for word in WORDS[:6]:
        for speaker in "abcdef":
            for take in (0, 2, 3):
                path = project / f"data/raw/commands/{word}/{speaker}_nohash_{take}.wav"
                write_sound(path, spoken(word, speaker, take))
    return project


@pytest.fixture
def own(tmp_path):
    return add_example(bare_project(tmp_path))


def test_the_docs_example_gives_a_table(tmp_path):
    project = add_example(Project.create(tmp_path / "a project"))
    project.set(**SMALL | {"methods": ["protonet"]})
    project.snakemake()
    assert [(row["corpus"], row["modality"]) for row in project.rows()] == [("commands", "audio")]
    manifest = read_yaml(project.one("data/shards/commands/*/manifest.json")).values
    assert manifest["files"]["clips-0000.tar"]["count"] == 72
    project.run("protocat", "verify")


@pytest.mark.slow
def test_a_clone_trains_on_pulled_shards(tmp_path):
    project = add_example(Project.create(tmp_path / "a project"))
    project.set(**SMALL | {"methods": ["protonet"]})
    project.run("dvc", "remote", "add", "-d", "lab", tmp_path / "remote")
    project.run("dvc", "repro", "shards")
    project.run("dvc", "push", "shards")
    project.commit()
    project.run("git", "clone", "-q", ".", tmp_path / "clone")
    clone = Project(tmp_path / "clone")
    clone.run("dvc", "pull", "shards")
    rules = rules_run(clone.snakemake())
    assert "pretrain" in rules
    assert "write_shards" not in rules


def test_adding_files_changes_no_other_key_even_if_they_are_drafts(tmp_path):
    project = bare_project(tmp_path)
    before = project.plan(preset="demo").experiment
    add_example(project)
    (project / "corpora/draft.py").write_text("def (")
    assert project.plan(preset="demo").experiment == before


def test_keys_follow_the_code_and_the_options_but_not_comments(own):
    def names(**settings):
        plan = own.plan(**settings)
        return plan.shards[0].name, plan.runs[0].name

    shards, run = names()
    assert names(commands={"takes": 4})[0] != shards
    own.edit(CORPUS, "the most of", "at most so many of")
    assert names() == (shards, run)
    own.edit(CORPUS, "sorted(", "list(")
    assert names()[0] == shards
    assert names()[1] != run
    own.edit(CORPUS, "parent.name", "parent.name.upper()")
    assert names()[0] != shards


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        (CORPUS, "(Listed):", "(Listed)", "commands.py, line 5: SyntaxError"),
        (CORPUS, "(Listed):", ":", "commands.py: must define one subclass"),
        (CORPUS, "def entries", "def clips", "commands.py: .* a method `entries`"),
        (CORPUS, "(ListedOptions):", ":", "commands.py: `Options` must be"),
        (CORPUS, "int = 5", "int", "commands.py: give the option `takes` a default"),
        (CORPUS, "path.stem", "path.stam", "commands.py, line 13: AttributeError"),
        (CORPUS, "Entry(path,", "dict(file=path,", "commands.py: .*must yield an Entry"),
        (CORPUS, "Entry(path,", "Entry(path.name,", "commands.py, entry for .* is not a file"),
        (CORPUS, "speaker=speaker", "start='soon'", "commands.py.*soon"),
        (CORPUS, "_nohash_", "_other_", "commands.py: lists no clip"),
        (PRESET, "manifest", "manifets", "commands.yaml, line 2: .*did you mean 'manifest'"),
        (PRESET, "manifest", "commands", "commands.yaml, line 2: .*extend itself"),
        (PRESET, "clip_frames: 25", "clip_frames: 2", "commands.yaml, line 4: commands.clip_fr"),
        (PRESET, "[commands]", "[comands]", "commands.yaml, line 3: .*did you mean 'commands'"),
        ("params.yaml", "takes", "take", "params.yaml, line 3: .*did you mean 'takes'"),
    ],
)
def test_a_mistake_names_its_file(own, name, old, new, message):
    own.edit(name, old, new)
    with pytest.raises(InputError, match=message):
        own.plan()


@pytest.mark.parametrize("name", ["corpora/grid.py", "corpora/seed.py", "presets/grid.yaml"])
def test_a_name_that_is_taken_is_refused(own, name):
    (own / name).touch()
    with pytest.raises(InputError, match=f"{name}: .*rename the file"):
        own.plan()

"""Teaching and recognising words, with a tiny model trained on a folder of real recordings."""

import json
import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pyarrow.parquet as pq
import pytest

from pipeline_steps.corpora import grid
from protocat.errors import InputError
from protocat.recognition import Recogniser
from tests.projects import ROOT, TINY, Project, flip_a_byte, rules_run
from tests.test_media import ffmpeg

# GRID's words, under names that people might give their folders.
WORDS = {
    "blue": "no",
    "green": "thank you",
    "red": "a_b & <c>",
    "white": "=1+1",
    "now": "naïve",
    "soon": "$x^$",
    "please": "please",
}


@pytest.fixture(scope="module")
def trained(shared, tmp_path_factory):
    settings = TINY | {
        "preset": "folder",
        "methods": ["protonet"],
        "folder": {"clip_frames": 9},
        "sweep": {"ways": 2},
    }
    project = Project.create(tmp_path_factory.mktemp("folder") / "my words", settings)
    rows = grid.clip_table(
        shared / "grid", {"speakers": [1], "held_out": "sentences", "split": 0}
    ).rows
    for word, name in WORDS.items():
        (folder := project / "data/raw/folder" / name).mkdir(parents=True)
        for take, row in zip(
            ["1", "take 1.0", "2", "-3", "4"],
            (row for row in rows if row.word == word),
            strict=False,
        ):
            ffmpeg(
                "-ss",
                row.start - 0.1,
                "-t",
                0.5,
                "-i",
                shared / "grid" / row.source,
                "-preset",
                "ultrafast",
                folder / f"{take}.mp4",
            )
    project.snakemake("results/models/folder/model.json")
    return project


@pytest.fixture
def model(trained, tmp_path):
    return shutil.copytree(trained / "results/models/folder", tmp_path / "my model")


@pytest.fixture
def plain(shared):
    return shared / "recordings/plain.mp4"


def protocat(*arguments, fails=False):
    return Project(ROOT).run("protocat", *arguments, fails=fails)


def test_every_clip_of_a_users_folder_is_read_once_with_its_word(trained):
    index = pq.read_table(trained.one("data/shards/folder/*/index.parquet")).to_pylist()
    assert sorted(clip["word"] for clip in index) == sorted([*WORDS.values()] * 5)
    assert len({clip["key"] for clip in index}) == 35


def test_a_folders_key_follows_its_clips_and_survives_their_absence(trained, tmp_path):
    copy = Project(shutil.copytree(trained.root, tmp_path / "copy"))
    key = copy.plan().shards[0].key
    (copy / "data/raw/folder").rename(copy / "away")
    assert copy.plan().shards[0].key == key
    (copy / "away").rename(copy / "data/raw/folder")
    (copy / "data/raw/folder/no/4.mp4").unlink()
    assert copy.plan().shards[0].key != key


def test_training_can_start_from_a_models_encoders(trained, model, tmp_path):
    copy = Project(shutil.copytree(trained.root, tmp_path / "copy"))
    copy.set(
        start_from=str(model), pretrain={"epochs": 0}, audio={"widths": [3]}, modalities="audio"
    )
    assert "pretrain" in rules_run(copy.snakemake())
    first = trained.plan().runs[0].folder / "scores.json"
    assert (
        copy.rows()[0]["h_mean"]
        == f"{json.loads((trained / first).read_text())['cases'][0]['h_mean']:.2f}"
    )


def test_enrol_predict_list_forget_and_crop_from_the_shell(model, plain, shared, tmp_path):
    assert "1 clip." in protocat("enroll", model, "two words", plain, "--at", 1.76)
    output = protocat(
        "predict",
        model,
        plain,
        shared / "recordings/cut-off.mp4",
        "--at",
        1.76,
        "--json",
        "--threshold",
        0,
        fails=True,
    )
    good, bad = (json.loads(line) for line in output.splitlines() if line.startswith("{"))
    assert (good["word"], good["modality"], bad["word"]) == ("two words", "audio-visual", None)
    assert "Traceback" not in output
    assert json.loads(protocat("words", model, "--json"))["enrolled"] == {"two words": 1}
    protocat("forget", model, "two words")
    assert Recogniser(model).words() == {}
    protocat("crop", plain, "-o", tmp_path / "mouth.npz")
    assert {k: v.shape for k, v in np.load(tmp_path / "mouth.npz").items()} == {
        "video": (75, 96, 96),
        "audio": (48_000,),
    }
    protocat("crop", plain, "-o", tmp_path / "to watch.mp4", "--landmarks", "opencv")
    assert (tmp_path / "to watch.mp4").stat().st_size > 10_000


def test_help_loads_no_heavy_library():
    code = "import sys, pipeline_steps.cli; assert not {'torch', 'numpy', 'av'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("name", "modality", "note"),
    [("no-audio.mp4", "video", "lips alone"), ("audio-only.wav", "audio", "sound alone")],
)
def test_one_stream_is_enough_and_the_answer_says_so(model, plain, name, modality, note):
    prediction = Recogniser(model).predict(plain.with_name(name))
    assert prediction.modality == modality
    assert any(note in line for line in prediction.notes)
    assert sum(
        chance for _, chance in Recogniser(model).predict(plain, top=99).top
    ) == pytest.approx(1)


def test_a_word_enrolled_by_sound_alone_is_still_recognised(model, plain):
    recogniser = Recogniser(model)
    recogniser.enroll("two", plain.with_name("no-face.mp4"), at=1.76, only="audio")
    assert recogniser.predict(plain, 1.76).modality == "audio"
    assert "left out two" in recogniser.predict(plain.with_name("no-audio.mp4"), 1.76).notes[-1]


def test_an_unsure_answer_is_unknown(model, plain):
    unsure = Recogniser(model).predict(plain, 0.2, threshold=1.1)
    assert (unsure.word, unsure.top[0][1]) == ("unknown", unsure.probability)


def test_spotting_finds_each_repetition_across_blocks(model, plain, tmp_path):
    recogniser = Recogniser(model)
    recogniser.enroll("two", plain, at=1.76)
    long = ffmpeg(
        "-stream_loop",
        3,
        "-i",
        plain,
        "-c:v",
        "copy",
        "-af",
        "aresample=async=1",
        tmp_path / "long.mp4",
    )
    times = np.array([hit.at for hit in recogniser.spot(long, threshold=0)])
    assert all(np.abs(times - (1.76 + 3 * repeat)).min() < 0.4 for repeat in range(4))


def test_spotting_reads_the_lips_where_the_sound_track_is_silent(model, plain, tmp_path):
    recogniser = Recogniser(model)
    recogniser.enroll("two", plain, at=1.76)
    silent = ffmpeg("-i", plain, "-c:v", "copy", "-af", "volume=0", tmp_path / "silent.mp4")
    hits = list(recogniser.spot(silent, threshold=0))
    assert hits
    assert [hit.at for hit in hits] == [hit.at for hit in recogniser.spot(plain, 0, "video")]
    assert hits[0].notes == ["the sound track is silent"]
    with pytest.raises(InputError, match="silent.mp4: is silent"):
        list(recogniser.spot(silent, only="audio"))


def test_a_running_recogniser_sees_what_another_enrols_and_forgets(model, plain):
    running, other = Recogniser(model), Recogniser(model)

    def known():
        return {word for word, _ in running.predict(plain, 1.76, top=99).top} & {"one", "two"}

    assert known() == set()
    other.enroll("one", plain, 1.76)
    assert known() == {"one"}
    other.forget("one")
    other.enroll("two", plain, 1.76)
    assert known() == {"two"}


@pytest.mark.parametrize(
    ("word", "names", "at", "message"),
    [
        ("new", ["plain.mp4", "cut-off.mp4"], None, "cut-off.mp4"),
        ("new", ["plain.mp4"], 7, "nothing at 7 s"),
        ("new", ["plain.mp4"], [1, 2], "2 times for 1 files"),
        ("  ", ["plain.mp4"], None, "printable characters"),
        ("Unknown", ["plain.mp4"], None, "already one of"),
    ],
)
def test_a_failed_enrolment_changes_nothing(model, plain, word, names, at, message):
    recogniser = Recogniser(model)
    recogniser.enroll("old", plain, 1.2)
    before = {path.name: path.read_bytes() for path in model.iterdir()}
    with pytest.raises(InputError, match=message):
        recogniser.enroll(word, [plain.with_name(name) for name in names], at)
    assert {path.name: path.read_bytes() for path in model.iterdir()} == before


def test_an_enrolment_killed_as_it_writes_changes_nothing(model, plain):
    Recogniser(model).enroll("old", plain, 1.2)
    code = (
        "import os, sys; os.fsync = lambda file: os.kill(os.getpid(), 9)\n"
        "from protocat.recognition import Recogniser\n"
        "Recogniser(sys.argv[1]).enroll('new', sys.argv[2])"
    )
    assert subprocess.run([sys.executable, "-c", code, model, plain]).returncode == -signal.SIGKILL
    assert Recogniser(model).words() == {"old": 1}
    Recogniser(model).enroll("new", plain)
    assert sorted(os.listdir(model))[:2] == [".lock", "audio-visual.safetensors"]


def test_enrolments_at_once_all_arrive(model, plain):
    running = [
        subprocess.Popen(["protocat", "enroll", model, f"word {n}", plain]) for n in range(3)
    ]
    assert [process.wait() for process in running] == [0] * 3
    assert sorted(Recogniser(model).words()) == ["word 0", "word 1", "word 2"]


def test_the_pipelines_own_model_takes_no_words(trained, plain):
    with pytest.raises(InputError, match="Copy it elsewhere"):
        Recogniser(trained / "results/models/folder").enroll("new", plain)


def test_words_move_to_a_model_with_longer_clips(model, plain, copy, tmp_path):
    Recogniser(model).enroll("two", [plain, plain], at=[1.76, 1.8])
    copy.set(methods=["protonet"])
    copy.snakemake("results/models/demo/model.json")
    other = Recogniser(shutil.copytree(copy / "results/models/demo", tmp_path / "other"), "opencv")
    other.adopt(model)
    assert other.words() == {"two": 2}
    assert other.predict(plain, 1.76, threshold=0).word == "two"


@pytest.mark.parametrize("name", ["words.safetensors", "audio-visual.safetensors"])
def test_a_damaged_bundle_is_named(model, plain, name):
    Recogniser(model).enroll("two", plain)
    flip_a_byte(model / name)
    with pytest.raises(InputError, match=f"{name}: .*damaged"):
        Recogniser(model).predict(plain)


@pytest.mark.slow
def test_the_report_shows_odd_words_as_text(trained, tmp_path):
    copy = Project(shutil.copytree(trained.root, tmp_path / "copy"))
    copy.set(modalities="audio-visual", robustness={"conditions": "clean"})
    copy.snakemake("results/report.html")
    page = (copy / "results/report.html").read_text()
    assert "a_b &amp; &lt;c&gt;" in page
    assert "<c>" not in page

"""Corpora with one stream, and a folder of speakers."""

import shutil

import pytest

from pipeline_steps.graph.plan import upstream
from protocat.errors import InputError
from protocat.recognition import Recogniser
from tests.projects import Project
from tests.recordings import ffmpeg, write_take
from tests.voices import SMALL, WORDS, bare_project, prepared, speakers_by_part, spoken, write_sound


def write_voices(project, speakers):
    for word in WORDS:
        for speaker in range(speakers):
            for take in range(2):
                path = project / f"data/raw/folder/{word}/0{speaker}/{take}.wav"
                write_sound(path, spoken(word, speaker, take))
    return project


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return write_take(tmp_path_factory.mktemp("video") / "take.mp4", "yes")


def test_whole_speakers_of_a_folder_of_sound_are_held_out(tmp_path):
    split = prepared(write_voices(bare_project(tmp_path, preset="folder"), 6))
    parts = speakers_by_part(split).values()
    assert sorted(name for names in parts for name in names) == [f"0{n}" for n in range(6)]
    assert sorted(split.words) == sorted(WORDS)
    assert "jpg_size" not in split.shards.index.schema.names


def test_settings_shrink_to_the_stream_and_asking_for_more_is_refused(tmp_path):
    project = write_voices(bare_project(tmp_path, preset="folder"), 1)
    plan = project.plan()
    assert {getattr(job.spec, "stream", "audio") for job in upstream(plan.target("all"))} == {
        "audio"
    }
    assert "covered-mouth" not in plan.settings.robustness.conditions
    assert "table2" not in plan.outputs
    with pytest.raises(InputError, match="modalities: folder has only audio, .* audio-visual"):
        project.plan(modalities="audio,audio-visual")
    with pytest.raises(InputError, match="robustness.conditions: folder has only audio"):
        project.plan(robustness={"conditions": "covered-mouth"})


def test_a_clone_without_the_recordings_knows_their_stream(tmp_path, monkeypatch):
    project = write_voices(bare_project(tmp_path, preset="folder"), 1)
    monkeypatch.chdir(tmp_path)
    before = type(plan := project.plan())(plan.settings, record=True).experiment
    shutil.rmtree("data/raw")
    shutil.rmtree("data/cache")
    assert project.plan().experiment == before


@pytest.mark.parametrize(
    ("sounds", "chosen", "streams", "notice"),
    [
        (1, None, ("audio", "video"), "Not read as recordings: data/raw/folder/no/0.wav"),
        (9, None, ("audio",), "only 20 of 29 recordings have video"),
        (9, "audio,video", ("audio", "video"), "Not read as recordings"),
    ],
)
def test_a_mix_of_sound_and_video(tmp_path, monkeypatch, video, sounds, chosen, streams, notice):
    for number in range(sounds):
        write_sound(tmp_path / f"data/raw/folder/no/{number}.wav", spoken("no", number))
    for number in range(20):
        shutil.copy(video, tmp_path / f"data/raw/folder/no/{number}.mp4")
    monkeypatch.chdir(tmp_path)
    plan = bare_project(tmp_path, preset="folder", folder={"streams": chosen}).plan()
    assert plan.shard_sets[0].streams == streams
    assert notice in plan.check_raw_data()[0]


@pytest.mark.parametrize(("drop", "stream"), [("-an", "video"), ("-vn", "audio")])
def test_a_videos_stream_is_read_from_the_file_and_not_its_name(tmp_path, video, drop, stream):
    (tmp_path / "data/raw/folder/yes").mkdir(parents=True)
    ffmpeg("-i", video, drop, "-c", "copy", tmp_path / "data/raw/folder/yes/1.mp4")
    shards = prepared(bare_project(tmp_path, preset="folder"), "shards")
    assert shards.json("corpus.json")["streams"] == [stream]


@pytest.mark.slow
@pytest.mark.parametrize("stream", ["audio", "video"])
def test_one_stream_goes_through_to_the_report_and_the_model(tmp_path, video, stream):
    settings = {"preset": "folder", "methods": ["protocat"], "sweep": {"shots": 1, "episodes": 5}}
    project = Project.create(tmp_path / "project", SMALL | settings)
    if stream == "audio":
        write_voices(project, 6)
        take = ffmpeg("-i", video, "-vf", "drawbox=t=fill", tmp_path / "no face.mp4")
    else:
        for word in WORDS[:6]:
            (project / f"data/raw/folder/{word}").mkdir(parents=True)
            for seed in range(4):
                take = write_take(tmp_path / "take.mp4", word, seed)
                ffmpeg(
                    "-i", take, "-an", "-c", "copy", project / f"data/raw/folder/{word}/{seed}.mp4"
                )
    project.snakemake("all")
    assert [row["modality"] for row in project.rows()] == [stream]
    assert ("Mouth crops" in (project / "results/report.html").read_text()) == (stream == "video")
    project.run("protocat", "verify")
    model = Recogniser(shutil.copytree(project / "results/models/folder", tmp_path / "model"))
    model.enroll("hello", [take])
    assert model.predict(take, threshold=0).modality == stream

"""`preset=starter`, from raw sound to the file that ships, with a tiny random Whisper."""

import json

import pytest
from safetensors import safe_open

from pipeline_steps.corpora.starter import synthesis
from pipeline_steps.params import load
from protocat.media.decode import whole_sound
from protocat.media.locate import speech
from protocat.recognition import starter
from protocat.recognition.bundle import Bundle
from protocat.weights import read_weights
from tests.test_hub_encoders import saved
from tests.voices import bare_project, spoken, write_sound

SETTINGS = {
    "preset": "starter",
    "starter": {"words": 4},
    "ways": 2,
    "queries": 2,
    "episodes": 4,
    "calibration_episodes": 3,
    "audio": {"model": "whisper", "hub_layers": [2, 3], "hidden": 4},
    "meta": {"epochs": 1, "episodes": 4, "validation_episodes": 2, "ways": 4},
}


def test_the_preset_builds_weights_from_which_a_new_model_is_the_exported_one(tmp_path):
    project = bare_project(tmp_path / "project", **SETTINGS)
    saved(project / "whisper")
    for word in "abcdefghijkl":
        for speaker in range(1, 7):
            path = project / f"data/raw/arabic/{word}/{speaker:08}_NO_01.wav"
            write_sound(path, spoken(word, speaker))
    for word in "abcd":
        for voice in synthesis.VOICES:
            write_sound(
                project / f"data/raw/starter/4-words/{word}/{voice}.wav", spoken(word, voice)
            )
    project.made("model")
    rows, about = project.split()
    assert {row["part"] for row in rows if not row["word"].startswith("arabic")} == {"train"}
    assert about["overlap"]["all"] == 0

    exported = project / "results/models/starter"
    starter.create(tmp_path / "new", project / "whisper", exported / starter.SHIPPED.name)
    ours, theirs = (read_weights(f / starter.WEIGHTS) for f in (tmp_path / "new", exported))
    assert starter.content_hash(ours) == starter.content_hash(theirs)
    assert Bundle(tmp_path / "new").card["words"] == []
    assert Bundle(tmp_path / "new").model("audio").calibration.unknown


def test_the_shipped_weights_are_small_and_of_the_preset(tmp_path):
    with safe_open(starter.SHIPPED, "pt") as file:
        shipped = json.loads(file.metadata()["about"])["card"]["encoders"]["audio"]
    asked = load({"preset": "starter"}, tmp_path / "no params").audio
    for name in ("model", "hub_layers", "options", "backend", "hidden", "dropout"):
        assert json.dumps(getattr(asked, name)) == json.dumps(shipped[name])
    assert starter.SHIPPED.stat().st_size < 3e6


@pytest.mark.slow
def test_piper_says_words_that_no_benchmark_holds(tmp_path):
    assert not {*synthesis.HELD_OUT, "know", "write", "too"} & set(synthesis.choose_words(5000))
    files = sorted(synthesis.synthesise(2, tmp_path / "words", 1).glob("*/*.wav"))
    assert [len(speech(whole_sound(file))) for file in files] == [1] * 6

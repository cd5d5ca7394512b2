"""How enrolled words are spelt, stored and kept private. Any model will do, so none is trained."""

import json
import os
import shutil
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest

from protocat.errors import InputError
from protocat.files import GENERATED
from protocat.recognition import Recogniser, spelling, vocabulary
from tests.commands import protocat, staged_by_git, unprivileged
from tests.recordings import write_take
from tests.test_released_formats import unpack_released

PERSIAN = "\u0645\u06cc\u200c\u0631\u0648\u0645"
SCIENTIST = "\U0001f469\u200d\U0001f52c"
WALES, SCOTLAND = (
    "\U0001f3f4" + "".join(chr(0xE0000 + ord(letter)) for letter in f"gb{code}\x7f")
    for code in ("wls", "sct")
)


def take_files(model):
    return list((model / vocabulary.FOLDER).glob("*.safetensors"))


def modes(model):
    return {path.stat().st_mode & 0o777 for path in [model / vocabulary.NAME, *take_files(model)]}


@pytest.fixture
def model(tmp_path):
    folder = unpack_released(tmp_path / "repository/model")
    (folder / vocabulary.NAME).unlink()
    return folder


@pytest.fixture(scope="module")
def takes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("takes")
    return [write_take(folder / f"{seed}.mp4", "hello", seed) for seed in range(2)]


@pytest.fixture
def old_model(tmp_path):
    """With words that releases up to 0.2.0 took to be different."""
    folder = unpack_released(tmp_path / "old")
    with vocabulary.editing(folder) as stored:
        words = ["Hello", "hello", "\u200b"]
        stored[:] = [replace(e, word=word) for e, word in zip(stored, words, strict=True)]
    return folder


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Hello", "hello"),
        ("hello", "\ufeffhel\u200blo\u00ad\u200e"),
        ("Straße", "STRASSE"),
        ("Naïve one", "nai\u200d\u0308ve \u200b\u00a0one"),
        (PERSIAN, PERSIAN.replace("\u200c", "")),
        ("\u2764\ufe0f", "\u2764"),
    ],
)
def test_case_and_invisible_characters_make_no_new_word(model, takes, first, second):
    protocat("enroll", model, first, takes[0])
    answer = json.loads(protocat("enroll", model, second, takes[1], "--json"))
    assert (answer["word"], answer["clips"]) == (first, 2)
    assert Recogniser(model).words() == {first: 2}
    assert protocat("forget", model, second) == f"Forgot {first!r}.\n"
    assert Recogniser(model).words() == {}


@pytest.mark.parametrize(
    "word", ["\u200b", "\u200d", "\ufe0f", "\u3164", "\u2060 \u2800", "\U000e0041", "a\0b"]
)
def test_what_cannot_be_seen_is_no_word(model, takes, word):
    assert "printable characters" in protocat("enroll", model, word, takes[0], fails=True)


def test_what_can_be_seen_is_kept_and_tells_words_apart():
    words = [PERSIAN, SCIENTIST, WALES, SCOTLAND, "resume", "résumé", "ice cream", "icecream"]
    assert [spelling.normalise(f"\u200b{word}\u200d") for word in words] == words
    assert len(set(map(spelling.key, words))) == len(words)


def test_unknown_cannot_be_enrolled_in_disguise(model, takes):
    with pytest.raises(InputError, match="already one of"):
        Recogniser(model).enroll("u\u200dNKNOWN", takes[0])


def test_an_old_file_with_both_spellings_opens_whole_and_each_can_be_removed(old_model, takes):
    recogniser = Recogniser(old_model)
    recogniser.enroll("HELLO", takes[0])
    assert recogniser.words() == {"Hello": 2, "hello": 1, "\u200b": 1}
    assert recogniser.words().keys() <= dict(recogniser.predict(takes[1], top=99).top).keys()
    for word in ("hello", "\u200b", "Hello"):
        assert recogniser.forget(word) == [word]
    assert recogniser.words() == {}


def test_adopting_merges_spellings(model, old_model, takes):
    Recogniser(model).enroll("HELLO", takes[0])
    assert "no visible character" in protocat("adopt", model, old_model)
    assert Recogniser(model).words() == {"HELLO": 3}


def test_words_are_private_and_a_chosen_mode_is_kept(model, takes):
    path = model / vocabulary.NAME
    protocat("enroll", model, "one", takes[0])
    assert modes(model) == {0o600}
    path.chmod(0o640)
    protocat("enroll", model, "two", takes[1])
    protocat("forget", model, "one")
    assert modes(model) == {0o640}


def test_an_edit_leaves_the_other_takes_files_alone_and_forgetting_leaves_none(model, takes):
    recogniser = Recogniser(model)
    recogniser.enroll("one", takes[0])
    first = {path: path.stat().st_mtime_ns for path in take_files(model)}
    recogniser.enroll("two", takes[1])
    recogniser.enroll("the same recording", takes[0])
    assert len(take_files(model)) == 2 * len(first)
    recogniser.forget("two")
    recogniser.forget("one")
    assert {path: path.stat().st_mtime_ns for path in take_files(model)} == first
    assert Recogniser(model).examples()[0].clip.video.any()
    recogniser.forget("the same recording")
    assert not take_files(model)


def test_an_old_file_moves_whole_into_the_takes_own_files(tmp_path, takes):
    folder = unpack_released(tmp_path)
    before = vocabulary.read(folder)
    Recogniser(folder).enroll("more", takes[0])
    *after, _ = vocabulary.read(folder)
    assert [e.entry for e in after] == [e.entry for e in before]
    for old, new in zip(before, after, strict=True):
        np.testing.assert_equal(new.recording.arrays, old.recording.arrays)
        np.testing.assert_equal(new.embeddings.arrays, old.embeddings.arrays)
    assert (folder / vocabulary.NAME).stat().st_size < 5000


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(b"cut")])
def test_takes_whose_files_are_lost_are_named_and_can_be_forgotten(model, takes, harm):
    for word, take in zip(("one", "two"), takes, strict=True):
        protocat("enroll", model, word, take)
    for path in take_files(model):
        harm(path)
    assert "takes of 'one' with `protocat forget`" in protocat(
        "predict", model, takes[0], fails=True
    )
    protocat("forget", model, "one")
    protocat("forget", model, "two")
    protocat("enroll", model, "one", takes[0])
    assert "one" in dict(Recogniser(model).predict(takes[1], top=99).top)


def test_a_take_that_is_forgotten_while_the_words_are_read_is_left_out(model, takes, monkeypatch):
    for word, take in zip(("one", "two"), takes, strict=True):
        protocat("enroll", model, word, take)
    recogniser = Recogniser(model)

    def read_and_forget():
        monkeypatch.undo()
        stored = recogniser.stored()
        protocat("forget", model, "one")
        return stored

    monkeypatch.setattr(recogniser, "stored", read_and_forget)
    assert [example.word for example in recogniser.examples()] == ["two"]


@pytest.mark.parametrize("command", ["enroll", "adopt"])
def test_git_stages_nothing_of_a_model_that_holds_words(model, old_model, takes, command):
    protocat(command, model, *(["one", takes[0]] if command == "enroll" else [old_model]))
    assert staged_by_git(model.parent) == set()


@pytest.mark.parametrize(
    "rules", [b"", b"*.log", b"*\n!*.safetensors\n", b"# caf\xe9\r\n/words.safetensors\r\n!*\r\n"]
)
def test_a_users_gitignore_is_kept_and_comes_to_cover_the_words(model, takes, rules):
    (path := model / ".gitignore").write_bytes(rules)
    protocat("enroll", model, "one", takes[0])
    once = path.read_bytes()
    protocat("enroll", model, "two", takes[1])
    assert path.read_bytes() == once
    assert once.startswith(rules)
    staged = staged_by_git(model.parent)
    assert "model/audio-visual.safetensors" in staged
    assert not [path for path in staged if path.startswith("model/words")]


def test_no_words_are_stored_unless_git_can_be_kept_from_them(model, takes):
    (model / ".gitignore").mkdir()
    assert ".gitignore" in protocat("enroll", model, "one", takes[0], fails=True)
    assert Recogniser(model).words() == {}


@pytest.mark.parametrize("name", ["words.safetensors", "model.json", "audio-visual.safetensors"])
def test_an_unreadable_file_is_named_with_the_true_cause(takes, name):
    with TemporaryDirectory() as folder:  # pytest's own folders are closed to other users
        model = unpack_released(Path(folder))
        take = shutil.copy(takes[0], model)
        protocat("predict", model, take)
        for path in [model, *model.iterdir()]:
            path.chmod(0 if path.name == name else 0o755)
        with unprivileged():
            error = protocat("predict", model, take, fails=True)
    assert name in error
    assert "Permission denied" in error


def test_a_link_to_absent_words_is_not_taken_for_no_words(model, takes):
    (path := model / vocabulary.NAME).symlink_to("/unmounted/words.safetensors")
    error = protocat("enroll", model, "one", takes[0], fails=True)
    assert "words.safetensors: cannot be read" in error
    assert path.is_symlink()


def test_a_generated_model_takes_no_words_even_through_a_link(model, takes, tmp_path):
    (model.parent / GENERATED).touch()
    (link := tmp_path / "link").symlink_to(model)
    before = os.listdir(model)
    for folder in (model, link):
        assert "Copy it elsewhere" in protocat("enroll", folder, "one", takes[0], fails=True)
    assert os.listdir(model) == before
    protocat("enroll", shutil.copytree(model, tmp_path / "copy"), "one", takes[0])

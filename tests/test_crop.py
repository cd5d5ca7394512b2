"""`protocat crop` writes what a model sees, and never over someone's own file."""

import os
import shutil
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest

from protocat.media import decode
from protocat.media.recording import Crop, Recording
from tests.commands import protocat
from tests.recordings import ffmpeg, write_take


@pytest.fixture(autouse=True)
def recordings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_take(Path("a.mp4"), "hello")
    write_take(Path("b.mp4"), "goodbye")


def crop(output, *options, file="a.mp4", fails=False):
    return protocat("crop", file, "-o", output, "--landmarks", "opencv", *options, fails=fails)


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().iterdir()}


def test_the_arrays_are_the_clip_and_the_video_plays():
    clip = Recording(Path("a.mp4"), Crop(landmarks="opencv")).whole()
    crop("new/mouth.npz")
    np.testing.assert_equal(dict(np.load("new/mouth.npz")), clip.streams)
    crop("to watch.mp4")
    watched = np.stack(list(decode.frames("to watch.mp4")))
    assert np.abs(watched.astype(int) - clip.video).mean() < 3


@pytest.mark.parametrize("name", ["out.mp4", "out.npz"])
def test_a_crop_is_private_and_a_second_one_replaces_it_keeping_its_mode(name):
    crop(output := Path(name))
    first = output.read_bytes()
    assert output.stat().st_mode & 0o777 == 0o600
    output.chmod(0o640)
    crop(output, file="b.mp4")
    assert output.read_bytes() != first
    assert output.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    "name",
    "b.mp4 absent/../b.mp4 soft.mp4 hard.mp4 dangling.mp4 empty.mp4 own.npz edited.mp4 "
    "added-to.npz".split(),
)
def test_a_file_that_crop_did_not_make_is_replaced_only_with_force(name):
    os.symlink("b.mp4", "soft.mp4")
    os.link("b.mp4", "hard.mp4")
    os.symlink("absent.mp4", "dangling.mp4")
    Path("empty.mp4").touch()
    np.savez("own.npz", video=np.zeros((3, 96, 96), np.uint8))
    if name == "edited.mp4":
        crop("crop.mp4")
        ffmpeg("-i", "crop.mp4", "-t", 0.5, "-c", "copy", name)
    if name == "added-to.npz":  # this keeps the archive's comment
        crop(name)
        with ZipFile(name, "a") as archive:
            archive.writestr("labels.txt", "hello")
    before = contents()
    assert f"{name}: exists, and is not a file that `crop` wrote" in crop(name, fails=True)
    assert contents() == before
    crop(name, "--force")
    changed = {path.name for path, data in contents().items() if data != before.get(path)}
    assert changed - {"soft.mp4"} == {Path(name).name} - {"soft.mp4"}
    crop(name)


@pytest.mark.parametrize(
    "name", ["a.mp4", "absent/../a.mp4", "soft.mp4", "hard.mp4", "here/a.mp4", "absent/../soft.mp4"]
)
def test_the_input_is_not_replaced_even_with_force(name):
    os.symlink("a.mp4", "soft.mp4")
    os.link("a.mp4", "hard.mp4")
    os.symlink(".", "here")
    before = contents()
    assert "is the recording itself" in crop(name, "--force", fails=True)
    assert contents() == before


def test_a_file_that_appears_during_the_crop_is_kept(monkeypatch):
    whole = Recording.whole

    def meanwhile(recording):
        shutil.copy("b.mp4", "out.mp4")
        return whole(recording)

    monkeypatch.setattr(Recording, "whole", meanwhile)
    crop("out.mp4", fails=True)
    assert Path("out.mp4").read_bytes() == Path("b.mp4").read_bytes()

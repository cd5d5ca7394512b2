import errno
import os
import signal
import stat
import subprocess
import sys

import pytest

from protocat.files import replacing, write_text
from tests.commands import staged_by_git

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can set up another's file")


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_files_named_like_scratch_are_left_alone(tmp_path):
    mine = [tmp_path / ".a.txt.partial", tmp_path / ".protocat-mine.partial/.gitignore"]
    for path in mine:
        path.parent.mkdir(exist_ok=True)
        path.write_text("*\n")
    write_text(tmp_path / "a.txt", "new")
    assert [path.read_text() for path in mine] == ["*\n"] * 2


def test_two_writers_at_once_each_write_a_whole_file(tmp_path):
    path = tmp_path / "a.txt"
    with replacing(path) as scratch:
        scratch.write_text("slow")
        write_text(path, "quick")
        assert path.read_text() == "quick"
    assert path.read_text() == "slow"
    assert os.listdir(tmp_path) == ["a.txt"]


def test_a_killed_writers_scratch_is_hidden_and_then_removed(tmp_path):
    code = (
        "import os, pathlib, sys; from protocat.files import write_text\n"
        "os.fsync = lambda file: os.kill(os.getpid(), 9)\n"
        "write_text(pathlib.Path(sys.argv[1]), 'a face')"
    )
    for name in "ab":
        killed = subprocess.run([sys.executable, "-c", code, tmp_path / name])
        assert killed.returncode == -signal.SIGKILL
    (left,) = tmp_path.iterdir()
    assert mode(left) == 0o700
    assert staged_by_git(tmp_path) == set()
    write_text(tmp_path / "c", "")
    assert not left.exists()


def test_a_private_file_is_private_before_its_first_byte(tmp_path):
    with replacing(tmp_path / "private", private=True) as scratch:
        assert mode(scratch) == 0o600
    write_text(tmp_path / "ordinary", "")
    (tmp_path / "touched").touch()
    assert mode(tmp_path / "private") == 0o600
    assert mode(tmp_path / "ordinary") == mode(tmp_path / "touched")


@as_root
def test_owner_group_and_mode_are_kept(tmp_path):
    (path := tmp_path / "a").touch()
    path.chmod(0o640)
    os.chown(path, 1234, 5678)
    write_text(path, "new")
    assert (path.stat().st_uid, path.stat().st_gid, mode(path)) == (1234, 5678, 0o640)


@as_root
def test_a_group_that_cannot_be_kept_passes_its_rights_to_no_other(tmp_path, monkeypatch):
    (path := tmp_path / "a").touch()
    path.chmod(0o660)
    os.chown(path, 0, 5678)

    def refuse(*arguments):
        raise PermissionError

    monkeypatch.setattr(os, "chown", refuse)
    write_text(path, "new")
    assert mode(path) == 0o600


def test_a_failed_write_names_the_file_and_keeps_the_old_one(tmp_path):
    write_text(path := tmp_path / "a.txt", "old")
    with pytest.raises(OSError, match="No space.*a.txt"), replacing(path) as scratch:
        scratch.write_text("ha")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert (os.listdir(tmp_path), path.read_text()) == (["a.txt"], "old")

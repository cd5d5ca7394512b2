import hashlib
import random

import pytest

from pipeline_steps.corpora.download import download
from protocat.errors import InputError
from tests.servers import serving

DATA = random.Random(0).randbytes(300_000)
MD5 = hashlib.md5(DATA).hexdigest()


@pytest.mark.parametrize("ranges", [True, False])
def test_a_dropped_connection_resumes_or_where_it_cannot_restarts(tmp_path, ranges):
    with serving({"part": DATA}, drop_after={"part": 200_000}, ranges=ranges) as server:
        download(f"{server.url}/part", tmp_path / "part", MD5)
    assert (tmp_path / "part").read_bytes() == DATA
    assert [start > 100_000 for _, start in server.requests] == [False, ranges]


def test_a_download_that_was_whole_but_unchecked_is_finished(tmp_path):
    (tmp_path / "part.partial").write_bytes(DATA)
    with serving({"part": DATA}) as server:
        download(f"{server.url}/part", tmp_path / "part", MD5)
    assert [path.name for path in tmp_path.iterdir()] == ["part"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"part": DATA[::-1]}, "part from .*corrupt"),
        ({"part": b"<html>Sign in"}, "a web page"),
        ({}, "404"),
    ],
)
def test_a_bad_download_is_named_and_never_takes_the_name(tmp_path, files, message):
    with serving(files) as server, pytest.raises(InputError, match=message):
        download(f"{server.url}/part", tmp_path / "part", MD5)
    assert not (tmp_path / "part").exists()

import hashlib
import logging
import random
import time
from email.utils import formatdate
from types import SimpleNamespace

import pytest
from requests.auth import HTTPBasicAuth

from pipeline_steps.corpora import download as downloads
from pipeline_steps.corpora.download import Unreachable, download, fetch_json
from protocat.errors import InputError
from tests.servers import serving

DATA = random.Random(0).randbytes(300_000)
MD5 = hashlib.md5(DATA).hexdigest()


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The seconds that each retry would have slept."""
    monkeypatch.setattr(downloads, "time", SimpleNamespace(sleep=(waits := []).append))
    return waits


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
        ({"part": DATA[::-1]}, "part has MD5 .* in place of"),
        ({"part": b"<html>Sign in"}, "a web page"),
        ({}, "404"),
    ],
)
def test_a_bad_download_is_named_and_never_takes_the_name(tmp_path, files, message):
    with serving(files) as server, pytest.raises(InputError, match=message):
        download(f"{server.url}/part", tmp_path / "part", MD5)
    assert not (tmp_path / "part").exists()


def test_files_and_records_are_asked_for_under_our_own_name_and_retried(tmp_path, waits):
    busy = (429, {"Retry-After": "7"})
    with serving({"part": DATA, "record": b'{"files": []}'}, refusals=[busy, (502, {})]) as server:
        assert fetch_json(f"{server.url}/record") == {"files": []}
        download(f"{server.url}/part", tmp_path / "part", MD5)
    assert [agent.split()[0] for agent in server.agents] == ["protocat"]
    assert waits == pytest.approx([7, 0.9])


@pytest.mark.parametrize(("files", "message"), [({"record": b"<html>"}, "not JSON"), ({}, "404")])
def test_a_bad_record_is_named(files, message):
    with serving(files) as server, pytest.raises(InputError, match=f"/record: .*{message}"):
        fetch_json(f"{server.url}/record")


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize(
    ("asked", "seconds"),
    [("42", 42), ("86400", 300), (60, 60), (86_400, 300), (-60, 0), ("soon", 0), ("-5", 0)],
)
def test_retry_after_is_honoured_as_seconds_or_a_date(tmp_path, waits, status, asked, seconds):
    header = asked if isinstance(asked, str) else formatdate(time.time() + asked, usegmt=True)
    with serving({"part": DATA}, refusals=[(status, {"Retry-After": header})]) as server:
        download(f"{server.url}/part", tmp_path / "part", MD5)
    assert waits == [pytest.approx(seconds, abs=3)]
    assert waits[0] > 0


def test_a_server_that_stays_busy_is_given_up(tmp_path):
    with serving({}, refusals=[(503, {})] * 9) as server, pytest.raises(Unreachable, match="503"):
        download(f"{server.url}/part", tmp_path / "part", MD5)
    assert len(server.requests) == 5


def test_a_server_that_restarts_and_drops_at_the_same_byte_is_given_up(tmp_path):
    def drop_again():
        server.drop_after["part"] = 200_000

    with (
        serving({"part": DATA}, ranges=False, on_request=drop_again) as server,
        pytest.raises(Unreachable),
    ):
        download(f"{server.url}/part", tmp_path / "part", MD5)


@pytest.mark.parametrize(
    ("auth", "message"),
    [(None, "answered 403 Forbidden$"), (HTTPBasicAuth("me", "secret"), "user name or password$")],
)
def test_a_403_blames_the_password_only_if_one_was_sent(tmp_path, auth, message):
    with serving({}, refusals=[(403, {})]) as server, pytest.raises(InputError, match=message):
        download(f"{server.url}/part", tmp_path / "part", MD5, auth)


@pytest.mark.parametrize(
    "first",
    [{"files": {}}, {"files": {"part": b"<html>"}}, {"files": {}, "refusals": [(500, {})] * 5}],
)
def test_addresses_are_tried_in_order_until_one_serves_the_file(tmp_path, first):
    with serving(**first) as newer, serving({"part": DATA}) as older, serving({}) as spare:
        download([f"{s.url}/part" for s in (newer, older, spare)], tmp_path / "part", MD5)
    assert (tmp_path / "part").read_bytes() == DATA
    assert [bool(server.requests) for server in (newer, older, spare)] == [True, True, False]


def test_when_all_addresses_fail_each_is_named_without_its_password(tmp_path, caplog):
    caplog.set_level(logging.INFO, "protocat")
    with serving({}, "me:other") as newer, serving({}, refusals=[(500, {})] * 5) as older:
        urls = [f"{server.url}/part".replace("//", "//me:secret@") for server in (newer, older)]
        with pytest.raises(InputError) as failure:
            download(urls, tmp_path / "part", MD5)
    failure.match(f"^{newer.url}/part: .*refused.*\n{older.url}/part: .*500")
    assert "trying again" in caplog.text
    assert "secret" not in f"{failure.value} {caplog.text}"


def test_a_download_with_another_md5_is_kept_aside_and_not_fetched_again(tmp_path):
    target, kept = tmp_path / "part", tmp_path / "part.mismatch"
    with serving({"part": DATA}) as server:
        urls = [f"{server.url}/part"] * 2
        for _ in range(2):
            with pytest.raises(InputError, match=f"kept aside as {kept}.*delete that file"):
                download(urls, target, "0" * 32)
        assert (list(tmp_path.iterdir()), kept.read_bytes()) == ([kept], DATA)
        download(urls, target, MD5)
    assert (list(tmp_path.iterdir()), len(server.requests)) == ([target], 1)


def test_deleting_the_kept_file_fetches_it_afresh(tmp_path):
    with serving({"part": DATA[::-1]}) as server:
        with pytest.raises(InputError):
            download(f"{server.url}/part", tmp_path / "part", MD5)
        server.files["part"] = DATA
        (tmp_path / "part.mismatch").unlink()
        download(f"{server.url}/part", tmp_path / "part", MD5)
    assert (tmp_path / "part").read_bytes() == DATA

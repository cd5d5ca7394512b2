import json
import os
from contextlib import suppress
from pathlib import Path

import av
import numpy as np
import pytest

from pipeline_steps.corpora.lists import hashes
from pipeline_steps.corpora.lrw import ADDRESSES, Lrw, LrwOptions, archive, reader
from pipeline_steps.corpora.lrw.listing import published_listing
from pipeline_steps.corpora.lrw.split import PAPER, draw_lists
from protocat.errors import InputError
from tests.corpora import LRW, cropping, drawn_split, lrw_folder, lrw_parts, lrw_tar, md5s
from tests.servers import serving

PASSWORD = "c0rrect horse $taple"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return lrw_folder(tmp_path_factory.mktemp("lrw"))


def adapter(raw, **options):
    return Lrw(LrwOptions(**LRW | options), raw)


def written(root, files):
    root.mkdir()
    for name, content in files.items():
        (root / name).write_bytes(content)
    return root


@pytest.fixture(scope="module")
def real_names(tmp_path_factory):
    """An archive that starts as the real one does. Its other ids then follow from the counts."""
    raw = tmp_path_factory.mktemp("real")
    (raw / "lipread_mp4/ABOUT/test").mkdir(parents=True)
    (raw / "lipread_mp4/ABOUT/test/ABOUT_00001.mp4").touch()
    return written(raw / "raw", {"lrw-v1.tar": lrw_tar(raw)})


def test_all_five_lists_are_the_published_ones(shared):
    facts = json.loads((shared / "splits/lrw.json").read_text())
    lists = draw_lists(facts["words"], published_listing(), PAPER, 0)
    assert hashes(lists) == {name: some["sha256"] for name, some in facts["lists"].items()}


def test_one_set_of_crops_serves_the_published_split_and_any_other(real_names):
    (first, theirs), (other, ours) = (drawn_split(adapter(real_names, **PAPER), n) for n in (0, 1))
    assert (theirs.published, ours.published) == (True, False)
    assert {row.word for row, _ in first} == {row.word for row, _ in other}
    assert theirs.novel != ours.novel
    assert len({row.id for row, _ in first}) == len({row.id for row, _ in other}) == 79_200
    fewer = adapter(real_names, words=[60, 20, 20], clips=[10, 2, 2])
    assert fewer.shard_options() == adapter(real_names, **PAPER).shard_options()
    assert {row.word for row, _ in drawn_split(fewer)[0]} == {row.word for row, _ in first}


def test_the_newer_address_is_tried_first(tmp_path, monkeypatch):
    assert "~vgg" not in ADDRESSES[0]
    monkeypatch.setenv("LRW_USERNAME", "me")
    monkeypatch.setenv("LRW_PASSWORD", "secret")
    with serving({}) as newer, serving({"lrw-v1-partaa": b"data"}, "me:secret") as older:
        monkeypatch.setattr("pipeline_steps.corpora.lrw.ADDRESSES", (newer.url, older.url))
        adapter(tmp_path / "raw", parts=md5s(older.files)).acquire(1)
    assert len(newer.requests) == len(older.requests) == 1
    assert (tmp_path / "raw/lrw-v1-partaa").read_bytes() == b"data"


@pytest.mark.parametrize("form", ["parts", "tar", "bz2", "escaping"])
def test_every_archive_gives_the_folders_clips_and_no_other_file(folder, tmp_path, form):
    files = {
        "parts": lambda: lrw_parts(folder),
        "tar": lambda: {"lrw-v1.tar": lrw_tar(folder)},
        "bz2": lambda: {"lrw-v1.tar.bz2": lrw_tar(folder, "w:bz2", "./lrw-v1/lipread_mp4")},
        "escaping": lambda: {"lrw-v1.tar": lrw_tar(folder, prefix="../outside")},
    }[form]()
    raw, rows = written(tmp_path / "raw", files), adapter(folder).clip_table().rows
    assert adapter(raw).clip_table().rows == rows
    root = adapter(raw).sources(rows, tmp_path / "scratch")
    made = {path for path in tmp_path.rglob("*") if path.is_file()} - {raw / name for name in files}
    assert made == {root / row.source for row in rows}
    assert all(
        (root / r.source).read_bytes() == (folder / "lipread_mp4" / r.source).read_bytes()
        for r in rows
    )


@pytest.mark.parametrize(
    ("fault", "message"),
    [("ac", "partac: missing"), ("ag", "partaf: damaged, cut short"), ("flip", "partad: corrupt")],
)
def test_a_missing_or_corrupt_part_is_named(folder, tmp_path, fault, message):
    parts = lrw_parts(folder)
    sums = md5s(parts)
    if not parts.pop(f"lrw-v1-part{fault}", None):
        parts["lrw-v1-partad"] = parts["lrw-v1-partad"][:-1] + b"?"
    with pytest.raises(InputError, match=message):
        archive.unpack(archive.find(written(tmp_path / "raw", parts)), set(), tmp_path, sums)


def test_a_clip_is_the_authors_box_and_the_last_samples(folder):
    path = next(folder.rglob("*.mp4"))
    clip = reader.open_source(path.parent, path.name, cropping(adapter(folder), 29, 19_456))(
        None
    ).clip
    with av.open(path) as container:
        colour = np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])
    with av.open(path) as container:
        sound = np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)])
    assert np.abs(colour[:, 115:211, 79:175] @ [0.299, 0.587, 0.114] - clip.video).max() < 3
    np.testing.assert_allclose(
        clip.audio / 32768, np.pad(sound[-19_456:], (0, max(19_456 - len(sound), 0))), atol=1e-4
    )


def test_without_data_or_a_password_the_error_says_how_to_apply(project):
    output = project.snakemake(
        "shards",
        "--config",
        "corpora=lrw",
        fails=True,
        env={"PATH": os.environ["PATH"], "HOME": str(project.root)},
    )
    assert "need the raw data" in output
    assert "apply at https://www.bbc.co.uk" in output


def test_the_download_needs_the_password_and_leaves_it_nowhere(project, folder):
    parts, commands = lrw_parts(folder), []

    def list_processes():
        for path in Path("/proc").glob("[0-9]*/cmdline"):
            with suppress(OSError):
                commands.append(path.read_bytes())

    with serving(
        parts, f"me:{PASSWORD}", {"lrw-v1-partab": 70_000}, on_request=list_processes
    ) as server:
        project.set(corpora="lrw", lrw=LRW | {"url": server.url, "parts": md5s(parts)})
        login = os.environ | {"LRW_USERNAME": "me", "LRW_PASSWORD": PASSWORD}
        refused = project.snakemake(
            "shards", fails=True, env=login | {"LRW_PASSWORD": f"{PASSWORD}?"}
        )
        accepted = project.snakemake("shards", env=login)
    assert "refused the user name or password" in refused
    assert ("lrw-v1-partab", 65_536) in server.requests
    assert project.one("data/shards/lrw/*/manifest.json")
    assert any(b"pipeline_steps.prepare.acquire" in command for command in commands)
    files = [path.read_bytes() for path in project.root.rglob("*") if path.is_file()]
    assert not any(
        b"c0rrect" in text for text in [*files, *commands, (refused + accepted).encode()]
    )


def test_the_password_may_come_from_netrc(tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login me password secret\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    with serving({"lrw-v1-partaa": b"data"}, "me:secret") as server:
        adapter(tmp_path / "raw", url=server.url, parts=md5s(server.files)).acquire(1)
    assert (tmp_path / "raw/lrw-v1-partaa").read_bytes() == b"data"

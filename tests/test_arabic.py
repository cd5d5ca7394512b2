"""The `arabic` corpus: its download, from loopback, and its split."""

import json
import subprocess

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from pipeline_steps.corpora.arabic import Arabic, ArabicOptions, release
from pipeline_steps.corpora.arabic.split import draw
from pipeline_steps.corpora.tables import PARTS, Row
from pipeline_steps.specs.prepare import SplitClasses
from pipeline_steps.store.shards import Catalogue
from pipeline_steps.store.starting_model import Seen
from protocat.errors import InputError
from tests.servers import serving
from tests.voices import bare_project, prepared, speakers_by_part, spoken, write_sound

VALIDATION, TEST = {2, 7, 8, 12, 21, 25}, {3, 4, 10, 14, 26, 28}


@pytest.fixture
def github(tmp_path, monkeypatch):
    """Git's own listing and zip file of a small repository."""

    def git(*arguments):
        return subprocess.check_output(["git", "-C", tmp_path / "repository", *arguments])

    for word in ("zoom in", "zoom", "up"):
        path = write_sound(tmp_path / f"repository/dataset/{word}/00000021_NO_06.wav", spoken(word))
    path.chmod(0o755)
    write_sound(tmp_path / "repository/background_noise/boiler.wav", spoken("boiler"))
    git("init", "-q")
    git("add", ".")
    tree = git("write-tree").decode().strip()
    monkeypatch.setattr(release, "RECORDINGS", 3)
    listing = [{"path": "dataset", "sha": git("rev-parse", f"{tree}:dataset").decode().strip()}]
    return listing, git("archive", "--format=zip", "--prefix=authors-72f3438/", tree)


def acquire(raw, listing, archive):
    replies = iter([json.dumps({"tree": listing}).encode(), archive])
    files = {}
    with serving(files, on_request=lambda: files.update({release.COMMIT: next(replies)})) as server:
        adapter = Arabic(ArabicOptions(url=server.url), raw)
        adapter.acquire(1)
        return adapter, len(server.requests)


def test_the_corpus_is_downloaded_once(github, tmp_path):
    adapter, _ = acquire(tmp_path / "raw", *github)
    rows = [(row.word, row.speaker) for row in adapter.clip_table().rows]
    assert rows == [("up", "21"), ("zoom", "21"), ("zoom in", "21")]
    assert sorted(path.name for path in adapter.raw.iterdir()) == [".acquired", "dataset"]
    assert acquire(tmp_path / "raw", *github)[1] == 0


@pytest.mark.parametrize("fault", ["tree hash", "in place of 4", "not a zip"])
def test_another_download_is_kept_aside_and_not_repeated(github, tmp_path, monkeypatch, fault):
    listing, archive = github
    if fault == "tree hash":
        listing[0]["sha"] = "0" * 40
    elif fault == "not a zip":
        archive = archive[:-100]
    else:
        monkeypatch.setattr(release, "RECORDINGS", 4)
    for message in (f"{fault}.*kept aside", "failed its check"):
        with pytest.raises(InputError, match=message):
            acquire(tmp_path / "raw", listing, archive)
    assert not (tmp_path / "raw/dataset").exists()


def test_nothing_is_downloaded_into_a_users_folder(github, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "raw").symlink_to(tmp_path / "mine")
    with pytest.raises(InputError, match="Expected WORD/"):
        acquire(tmp_path / "raw", *github)
    assert not list((tmp_path / "mine").iterdir())


@given(st.sets(st.integers(1, 30), min_size=3), st.integers(0, 9))
@example(set(range(1, 31)), 0)
@example(set(range(1, 31)) - TEST, 0)
@example(TEST, 0)
def test_any_subset_of_speakers_is_held_out(present, number):
    rows = [Row(f"{word}/{s}", str(word), "", str(s)) for word in range(40) for s in present]
    spec = SplitClasses(corpus="arabic", selection={}, split=number, stored=False)
    drawn = draw(Catalogue(rows, {}, {}), spec, Seen())
    words, speakers = (
        [{int(clip.split("/")[n]) for clip, p in drawn.clips if p == part} for part in PARTS]
        for n in (0, 1)
    )
    assert [len(words[0]), len(words[1] - words[0]), len(words[2] - words[0])] == [24, 6, 10]
    assert words[1] & words[2] == words[0]
    assert sorted(speaker for some in speakers for speaker in some) == sorted(present)
    assert min(map(len, speakers)) >= (2 if len(present) >= 6 else 1)
    if len(present - VALIDATION - TEST) >= 0.6 * len(present) + 2:
        assert speakers[1] >= present & VALIDATION
        assert speakers[2] >= present & TEST
    if len(present) == 30:
        assert speakers[1:] == [VALIDATION, TEST]


def test_real_opus_files_give_shards_of_sound(shared, tmp_path):
    for path in (shared / "voices/arabic-commands").glob("*/0000000[125]_NO_01.opus"):
        link = tmp_path / "data/raw/arabic" / path.parent.name / path.name
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(path)
    split = prepared(bare_project(tmp_path, preset="arabic"))
    assert (split.shards.about["streams"], split.base, len(split.words)) == (["audio"], 24, 40)
    assert "zoom in" in split.words
    assert speakers_by_part(split)["val"] == {"2"}

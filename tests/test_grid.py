import io
import json
import shutil
import zipfile

import pyarrow.parquet as pq
import pytest

from pipeline_steps.corpora import grid
from protocat.errors import InputError
from protocat.media.clip import first_frame
from tests.corpora import md5s
from tests.servers import serving

SETTINGS = {"speakers": [1], "held_out": "sentences", "split": 0}


@pytest.mark.parametrize("split", [0, 1, 2])
def test_no_frame_of_a_held_out_clip_is_in_a_training_clip(shared, split):
    rows = grid.clip_table(shared / "grid", SETTINGS | {"split": split}).rows
    frames = {"train": set(), "val": set(), "test": set()}
    for row in rows:
        first = first_frame((row.start + row.end) / 2, grid.FRAMES, 75)
        frames[row.split] |= {(row.source, frame) for frame in range(first, first + grid.FRAMES)}
    assert all(len(part) > 5000 for part in frames.values())
    assert not frames["train"] & (frames["val"] | frames["test"])
    assert len({row.source for row in rows if row.split == "train"}) in range(590, 601)
    groups = [
        {r.word for r in rows if (r.split, r.novel) == group}
        for group in [("train", False), ("val", True), ("test", True)]
    ]
    assert (list(map(len, groups)), len(set.union(*groups))) == ([33, 8, 10], 51)
    assert (groups[2] == set("a b e j l set soon v x z".split())) == (split == 0)


def test_whole_speakers_can_be_held_out(shared):
    rows = grid.clip_table(
        shared / "grid-originals", SETTINGS | {"speakers": [1, 2, 3, 26], "held_out": "speakers"}
    ).rows
    assert not {r.speaker for r in rows if r.split == "train"} & {
        r.speaker for r in rows if r.split != "train"
    }


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, path in files.items():
            archive.write(path, name)
    return buffer.getvalue()


def test_it_is_downloaded_paired_with_its_misnumbered_alignments_and_cropped(shared, project):
    originals = shared / "grid-originals"
    swapped = {"s1": "s26", "s26": "s1"}
    alignments = {
        f"alignments/{swapped.get(p.parent.name, 's9')}/{p.name}": p
        for p in originals.glob("alignments/*/*")
    }
    files = {
        f"{s}.zip": zipped({f"{s}/{p.name}": p for p in (originals / s).iterdir()}) for s in swapped
    }
    files["alignments.zip"] = zipped(
        alignments | {"__MACOSX/alignments/._s1": originals / "mouths.csv"}
    )
    listing = [{"key": name, "checksum": f"md5:{md5}"} for name, md5 in md5s(files).items()]
    with serving(files | {str(grid.RECORD): json.dumps({"files": listing}).encode()}) as server:
        project.set(corpora="grid", grid={"speakers": ["s1", 26], "url": server.url})
        project.snakemake("shards")
        with pytest.raises(InputError, match="no video of s21"):
            grid.acquire(project / "data/raw/grid", {"speakers": [21], "url": server.url}, 1)
    index = pq.read_table(project.one("data/shards/grid/*/index.parquet")).to_pylist()
    assert len({clip["source"] for clip in index}) == 15
    about = json.loads(project.one("data/shards/grid/*/corpus.json").read_text())
    assert (about["skipped"], about["overlap"]) == ([], 0)


def test_a_users_folder_is_never_written_into(shared, tmp_path):
    shutil.copytree(shared / "grid-originals/alignments", tmp_path / "alignments")
    with pytest.raises(InputError, match=r"need the raw data.*Expected sN/\*.mpg"):
        grid.acquire(tmp_path, SETTINGS, 1)
    assert [path.name for path in tmp_path.iterdir()] == ["alignments"]


def test_an_alignment_reads_the_same_with_other_line_ends_and_a_bad_one_is_named(tmp_path):
    path = tmp_path / "a.align"
    path.write_bytes(b"\xef\xbb\xbf0 25000 sil\r\n25000\t30000 BIN \r\n30000 31000 sp\r\n\r\n")
    assert grid.spoken_words(path) == [("bin", 1.0, 1.2)]
    path.write_text("0 25000 sil\n1.0 1.2 bin\n")
    with pytest.raises(ValueError, match="line 2"):
        grid.spoken_words(path)

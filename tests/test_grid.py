import io
import json
import shutil
import zipfile
from collections import Counter

import pyarrow.parquet as pq
import pytest

from pipeline_steps.corpora import grid
from protocat.errors import InputError
from protocat.media.clip import first_frame
from tests.corpora import drawn_split, md5s
from tests.servers import serving


def adapter(raw, **options):
    return grid.Grid(grid.GridOptions(**options), raw)


@pytest.mark.parametrize("split", range(4))
def test_the_parts_share_no_frame_and_each_new_word_can_fill_five_shots(shared, split):
    clips, drawn = drawn_split(adapter(shared / "grid"), split)
    frames = {"train": set(), "val": set(), "test": set()}
    for row, part in clips:
        first = first_frame((row.start + row.end) / 2, grid.FRAMES, 75)
        frames[part] |= {(row.source, frame) for frame in range(first, first + grid.FRAMES)}
    assert all(len(part) > 5000 for part in frames.values())
    assert len(set.union(*frames.values())) == sum(map(len, frames.values()))
    assert len({row.source for row, part in clips if part == "train"}) in range(590, 601)
    counts = Counter(row.word for row, _ in clips)
    assert (len(counts), Counter(drawn.novel.values())) == (51, {"val": 8, "test": 10})
    assert min(counts[word] for word in drawn.novel) > 5
    tested = {word for word, part in drawn.novel.items() if part == "test"}
    assert (tested == set("a b e j l set soon v x z".split())) == (split == 0)


def test_whole_speakers_can_be_held_out(shared):
    options = {"speakers": [1, 2, 3, 26], "held_out": "speakers"}
    clips, _ = drawn_split(adapter(shared / "grid-originals", **options))
    pairs = {(row.speaker, part) for row, part in clips}
    assert (len(pairs), len(dict(pairs)), len({part for _, part in pairs})) == (4, 4, 3)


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
        project.set(max_skipped=0.1)
        project.snakemake("shards")
        with pytest.raises(InputError, match="no video of s21"):
            adapter(project / "data/raw/grid", speakers=[21], url=server.url).acquire(1)
    index = pq.read_table(project.one("data/shards/grid/*/index.parquet")).to_pylist()
    assert len({clip["source"] for clip in index}) == 14
    about = json.loads(project.one("data/shards/grid/*/corpus.json").read_text())
    assert {clip["clip"].split("/")[1] for clip in about["skipped"]} == {"pbio7a"}  # smeared
    assert about["crop"]["landmarks"] == "mesh"


def test_a_users_folder_is_never_written_into(shared, tmp_path):
    shutil.copytree(shared / "grid-originals/alignments", tmp_path / "alignments")
    with pytest.raises(InputError, match=r"need the raw data.*Expected sN/\*.mpg"):
        adapter(tmp_path).acquire(1)
    assert [path.name for path in tmp_path.iterdir()] == ["alignments"]


def test_an_alignment_reads_the_same_with_other_line_ends_and_a_bad_one_is_named(tmp_path):
    path = tmp_path / "a.align"
    path.write_bytes(b"\xef\xbb\xbf0 25000 sil\r\n25000\t30000 BIN \r\n30000 31000 sp\r\n\r\n")
    assert grid.spoken_words(path) == [("bin", 1.0, 1.2)]
    path.write_text("0 25000 sil\n1.0 1.2 bin\n")
    with pytest.raises(ValueError, match="line 2"):
        grid.spoken_words(path)

import json
import random

import numpy as np
import pytest

from pipeline_steps.corpora.lists import LISTS
from pipeline_steps.corpora.lrw1000 import Lrw1000, Lrw1000Options, reader
from pipeline_steps.corpora.lrw1000.annotations import ANNOTATIONS, read_rows
from protocat.errors import InputError
from protocat.media.clip import to_wav
from tests.corpora import (
    LAYOUTS,
    LRW1000,
    PINYIN,
    cropping,
    drawn_split,
    identifier,
    lrw1000_folder,
)


def adapter(raw, **options):
    return Lrw1000(Lrw1000Options(**LRW1000 | options), raw)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_commonest_words_drawn_as_the_authors_do(tmp_path, layout):
    lrw1000_folder(tmp_path, layout)
    rng = random.Random(929)
    first = rng.sample(PINYIN[:6], 6)[0]
    tracks = [identifier(number) for number in rng.sample(range(6), 5)]
    clips, _ = drawn_split(adapter(tmp_path))
    assert [(row.source, part) for row, part in clips if row.word == first] == list(
        zip(tracks, ["train"] * 3 + ["val", "test"], strict=True)
    )


def test_annotations_saved_on_windows_read_the_same_and_a_bad_line_is_named(tmp_path):
    path = lrw1000_folder(tmp_path)[2] / ANNOTATIONS
    clean, text = read_rows(path), path.read_text(encoding="utf-8")
    path.write_text(text + "\n", encoding="utf-8-sig", newline="\r\n")
    assert read_rows(path) == clean
    path.write_text(text.replace("0.68", "soon"), encoding="utf-8")
    with pytest.raises(InputError, match="all_audio_video.txt, line 2: expected"):
        read_rows(path)


def cut(tmp_path, word, **settings):
    (scratch := tmp_path / f"scratch{len(list(tmp_path.iterdir()))}").mkdir()
    corpus = adapter(tmp_path, **settings)
    row = next(row for row in corpus.clip_table().rows if row.word == word)
    root = corpus.sources([], scratch)
    result = reader.open_source(root, row.source, cropping(corpus, 40, 26_880))(row)
    return row, result, np.rint(result.clip.video.mean(axis=(1, 2)) / 2).astype(int).tolist()


def test_the_window_skips_absent_frames_and_ends_in_black(tmp_path):
    frames, _, _ = lrw1000_folder(tmp_path)
    # 0.2-0.48 s are frames 6-13, so the window starts at int(9.5 - 20) = -10.
    row, result, numbers = cut(tmp_path, "ni hao")
    assert (numbers, result.flaw) == ([*range(1, 30), *[0] * 11], None)
    assert np.flatnonzero(result.clip.audio)[[0, -1]].tolist() == [0, 10_879]
    (frames / row.source / "7.jpg").unlink()
    _, result, numbers = cut(tmp_path, "ni hao")
    assert (numbers[5:7], result.flaw) == ([6, 8], "1 frames missing")
    # 1.16 s is just short of frame 30 in floating point.
    assert cut(tmp_path, "C")[2] == list(range(13, 53))


def test_aligned_sound_starts_a_fifth_of_a_second_before_its_word(tmp_path):
    lrw1000_folder(tmp_path)
    _, result, numbers = cut(tmp_path, "n", align_audio=True)
    start = np.flatnonzero(result.clip.audio)[0] // 640
    assert (numbers[start] - 1) / 25 == pytest.approx(0.68 - 0.2)


def test_the_authors_lists_replace_the_draw_and_are_hashed_whole(tmp_path):
    lrw1000_folder(tmp_path)
    clips, drawn = drawn_split(adapter(tmp_path, by_track=False), split=3)
    for name, part in LISTS.items():
        is_novel = name in ("val", "test")
        rows = [row for row, place in clips if (place, row.word in drawn.novel) == (part, is_novel)]
        lines = [f"{row.id}.pkl,{row.word}\n" for row in rows]
        (tmp_path / f"{name}.csv").write_text("".join(["filename,label\n", *lines]))
    given = adapter(tmp_path, lists=tmp_path)
    assert drawn_split(given)[0] == clips
    before, text = given.split_options(0), (tmp_path / "train.csv").read_text()
    (tmp_path / "train.csv").write_text(text.replace("filename", "FILENAME"))
    assert given.split_options(0) != before


def test_an_edit_anywhere_in_the_annotations_is_noticed(project):
    path = lrw1000_folder(project / "data/raw/lrw1000", tracks=12)[2] / ANNOTATIONS
    project.set(corpora="lrw1000", lrw1000=LRW1000)
    project.make("shards")
    path.write_bytes(path.read_bytes().replace(b",n,", b",m,", 1))
    with pytest.raises(InputError, match="lrw1000 has changed since"):
        project.make("shards")


def test_an_empty_sound_folder_is_named(tmp_path):
    for path in lrw1000_folder(tmp_path)[1].iterdir():
        path.unlink()
    with pytest.raises(InputError, match="audio: has the sound of only 0 of the 37 clips"):
        adapter(tmp_path).clip_table()


def test_flaws_are_listed_and_the_table_states_the_overlap(project):
    _, audio, _ = lrw1000_folder(project / "data/raw/lrw1000", tracks=12)
    (audio / f"{identifier(0, 'n')}.wav").unlink()
    for track in range(12):
        empty = to_wav(np.zeros(0)) if track % 2 else b""
        (audio / f"{identifier(track, 'C')}.wav").write_bytes(empty)
    project.set(corpora="lrw1000", lrw1000=LRW1000 | {"clips": 6})
    project.make(methods="protonet", modalities="audio")
    about = json.loads(project.one("data/shards/lrw1000/*/corpus.json").read_text())
    assert [problem["clip"] for problem in about["skipped"]] == [f"{identifier(0, 'n')}.wav"]
    assert len(about["flawed"]) == 12
    assert all(p["clip"].startswith("C_") and "is empty" in p["cause"] for p in about["flawed"])
    overlap = project.split()[1]["overlap"]
    note = (project / "results/table1.md").read_text()
    assert f"{overlap['all']:g}% of held-out clips share a frame" in note
    assert all(
        f"{pair}: {overlap[pair]:g}%" in note for pair in ("test with val", "val with train")
    )
    assert overlap["all"] > 20
    assert "1 clips were skipped" in note

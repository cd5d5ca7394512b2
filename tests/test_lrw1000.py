import json
import random

import numpy as np
import pytest

from pipeline_steps import readers
from pipeline_steps.corpora import lrw1000
from pipeline_steps.settings import Lrw1000
from protocat.errors import InputError
from protocat.media.clip import to_wav
from tests.corpora import LAYOUTS, LRW1000, PINYIN, identifier, lrw1000_folder

SETTINGS = Lrw1000(**LRW1000).model_dump(mode="json") | {"split": 0}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_commonest_words_drawn_as_the_authors_do(tmp_path, layout):
    lrw1000_folder(tmp_path, layout)
    rng = random.Random(929)
    first = rng.sample(PINYIN[:6], 6)[0]
    tracks = [identifier(number) for number in rng.sample(range(6), 5)]
    rows = [row for row in lrw1000.clip_table(tmp_path, SETTINGS).rows if row.word == first]
    assert [(row.source, row.split) for row in rows] == list(
        zip(tracks, ["train"] * 3 + ["val", "test"], strict=True)
    )


def test_annotations_saved_on_windows_read_the_same_and_a_bad_line_is_named(tmp_path):
    path = lrw1000_folder(tmp_path)[2] / lrw1000.ANNOTATIONS
    clean, text = lrw1000.read_samples(path), path.read_text(encoding="utf-8")
    path.write_text(text + "\n", encoding="utf-8-sig", newline="\r\n")
    assert lrw1000.read_samples(path) == clean
    path.write_text(text.replace("0.68", "soon"), encoding="utf-8")
    with pytest.raises(InputError, match="all_audio_video.txt, line 2: expected"):
        lrw1000.read_samples(path)


def cut(tmp_path, word, **settings):
    (scratch := tmp_path / f"scratch{len(list(tmp_path.iterdir()))}").mkdir()
    row = next(r for r in lrw1000.clip_table(tmp_path, SETTINGS).rows if r.word == word)
    settings = SETTINGS | {"frames": None} | settings
    root = lrw1000.sources(tmp_path, settings, [], scratch)
    result = readers.pictures(root, row.source, settings | {"frames": 40, "samples": 26_880})(row)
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


def test_the_authors_lists_replace_the_draw(tmp_path):
    lrw1000_folder(tmp_path)
    drawn = lrw1000.clip_table(tmp_path, SETTINGS | {"split": 3}).rows
    for name, place in lrw1000.LISTS.items():
        lines = [f"{row.id}.pkl,{row.word}\n" for row in drawn if (row.split, row.novel) == place]
        (tmp_path / f"{name}.csv").write_text("".join(["filename,label\n", *lines]))
    assert lrw1000.clip_table(tmp_path, SETTINGS | {"lists": str(tmp_path)}).rows == drawn


def test_flaws_are_listed_and_only_the_split_by_track_has_no_overlap(project):
    _, audio, _ = lrw1000_folder(project / "data/raw/lrw1000", tracks=12)
    (audio / f"{identifier(0, 'n')}.wav").unlink()
    for track in range(12):
        (audio / f"{identifier(track, 'C')}.wav").write_bytes(
            to_wav(np.zeros(0)) if track % 2 else b""
        )
    about = {}
    for by_track in (False, True):
        project.set(corpora="lrw1000", lrw1000=LRW1000 | {"by_track": by_track, "clips": 6})
        project.snakemake("shards")
        about[by_track] = json.loads(
            (project / project.plan().shards[0].name / "corpus.json").read_text()
        )
    assert [problem["clip"] for problem in about[False]["skipped"]] == [f"{identifier(0, 'n')}.wav"]
    assert len(about[False]["flawed"]) >= 6
    assert all(
        p["clip"].startswith("C_") and "is empty" in p["cause"] for p in about[False]["flawed"]
    )
    assert about[False]["overlap"] > 20
    assert about[True]["overlap"] == 0

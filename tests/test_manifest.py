"""The `manifest` corpus: reading its table, and cutting its clips."""

import contextlib
import tracemalloc
import unicodedata

import numpy as np
import pytest

from pipeline_steps.corpora.cuts import Cropping
from pipeline_steps.corpora.grid import spoken_words
from pipeline_steps.corpora.manifest import Manifest, ManifestOptions
from pipeline_steps.corpora.tables import Row
from pipeline_steps.prepare.write_shards import prepare
from pipeline_steps.store.shards import ShardSet
from protocat.errors import InputError
from protocat.media import recording
from protocat.media.clip import from_wav
from tests.recordings import write_talk
from tests.voices import WORDS, bare_project, prepared, spoken, write_sound

CLEAN = "file,word,start,end,speaker\nday/é.wav,NA,0.1,0.5,007\nday/é.wav,thank you,1.25,1.5,007\n"


@pytest.fixture
def raw(tmp_path):
    write_sound(tmp_path / "data/raw/manifest/day/é.wav", np.zeros(32_000))
    return tmp_path / "data/raw/manifest"


def table(raw, content, **options):
    (raw / "clips.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return Manifest(ManifestOptions(**options), raw).clip_table()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".1", ",1").replace(".25", ",25"),
        "My clips,,\n\n" + CLEAN.replace("file,word", ' File ,"WORD"') + ",,,,\n\n",
        CLEAN.replace("speaker", "speaker,notes").replace("007", '007,"a, b\nc"'),
        CLEAN.replace("day/", ".\\day\\").replace("1.25", "0:00:01.25").replace("\n", "\r"),
        unicodedata.normalize("NFD", CLEAN) + CLEAN,
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(raw, content):
    rows = [(r.source, r.word, r.start, r.end, r.speaker) for r in table(raw, content).rows]
    assert rows == [
        ("day/é.wav", "NA", 0.1, 0.5, "007"),
        ("day/é.wav", "thank you", 1.25, 1.5, "007"),
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("file,", "path,", "line 1: expected a header"),
        ("speaker", "word", "line 1: has two columns named `word`"),
        ("start", "Start (ms)", "line 1: .*Rename it `start`"),
        ("speaker", "split", "line 1: .*Rename it `part`"),
        ("speaker", "part", "line 2: the part is '007'"),
        ("é.wav,thank", "b.wav,thank", "line 3: 'day/b.wav' is not a file"),
        ("thank you", "", "line 3: the word is empty"),
        ("thank you", '"thank you', "line 3: a quotation mark"),
        ("thank you", '"thank\nyou"', "line 3: `word` holds a line break"),
        ("1.25,1.5", '"1,234.5","1.235,0"', "line 3: starts at 1234.5 s"),
        ("1.25,1.5", "1,25,1,5", "line 3: has 7 cells"),
        ("1.25,1.5", "1:25,1:26", "line 3: `start` is '1:25'"),
        ("1.25,1.5", "nan,1.5", "line 3: `start` is 'nan'"),
        ("1.25,1.5", "1.25,", "line 3: give both"),
        ("1.25,1.5", "1.5,1.25", "line 3: `start` .* before `end`"),
        ("1.25,1.5", "1250,1500", "line 3: a word cannot last 250 s"),
        ("1.25,1.5", '"1,250","1,251"', "line 3: .*mark for thousands"),
        ("1.25,1.5", "2.5,3", "line 3: starts at 2.5 s, but day/é.wav lasts 2.00 s"),
        ("1.25,1.5", ",", "line 3: has no times"),
        ("1.25,1.5", "0.1,0.5", "line 3: has the same file and times as .*line 2"),
        ("1.5,007", "1.5,", "line 3: has no speaker"),
    ],
)
def test_a_mistake_is_named_with_its_line(raw, old, new, message):
    with pytest.raises(InputError, match=f"clips.csv, {message}"):
        table(raw, CLEAN.replace(old, new))


def test_a_legacy_encoding_is_asked_for_and_not_guessed(raw):
    with pytest.raises(InputError, match="line 2: .*manifest.encoding"):
        table(raw, CLEAN.encode("cp1252"))
    assert table(raw, CLEAN.encode("cp1252"), encoding="cp1252") == table(raw, CLEAN)


def test_a_clip_is_long_enough_for_the_words(raw):
    assert table(raw, CLEAN).frames == 13
    assert table(raw, CLEAN.replace("0.5", "1.2")).frames == 50
    assert table(raw, "file,word\nday/é.wav,yes").frames == 25
    assert table(raw, CLEAN, clip_frames=9).frames == 9


def test_the_key_follows_what_is_listed_and_the_files(raw, tmp_path):
    def key(content):
        (raw / "clips.csv").write_text(content)
        return project.plan().shards[0].key

    project = bare_project(tmp_path, preset="manifest")
    edits = [("NA", "na"), ("0.5", "0.6"), ("007", "008"), ("speaker", "my notes")]
    keys = [key(CLEAN.replace(*edit)) for edit in edits] + [key(CLEAN)]
    assert key(CLEAN.replace(",", ";")) == keys[-1]
    write_sound(raw / "day/é.wav", np.ones(32_000))
    assert len({*keys, key(CLEAN)}) == 6


def test_neighbours_in_a_recording_are_not_taken_for_copies(raw, tmp_path):
    """Each pair of words is said so fast that its two clips hold almost the same sound."""
    words = [WORDS[n % 4 * 2 :][:2] for n in range(40)]
    write_sound(raw / "talk.wav", *(spoken(pair[0], n) for n, pair in enumerate(words)))
    lines = [
        f"talk.wav,{word},{0.6 * n + 0.22 + 0.04 * place},{0.6 * n + 0.3 + 0.04 * place}"
        for n, pair in enumerate(words)
        for place, word in enumerate(pair)
    ]
    (raw / "clips.csv").write_text("\n".join(["file,word,start,end", *lines]))
    split = prepared(bare_project(tmp_path, preset="manifest"))
    assert (split.about["left_out"], split.about["overlap"]["all"]) == ([], 0)
    assert len(split.words) == 8


def test_a_long_recording_is_cut_in_little_memory(raw, tmp_path):
    sound = np.random.default_rng(0).integers(-999, 999, 16_000 * 1200, np.int16)
    write_sound(raw / "long.wav", sound)
    (raw / "clips.csv").write_text("file,word\nlong.wav,yes")
    spec = bare_project(tmp_path, preset="manifest").plan().shards[0].spec
    rows = [Row(str(n), "yes", "long.wav", None, n, n + 1) for n in range(1200)]
    tracemalloc.start()
    samples = prepare(raw, Cropping(spec, 25, 16_000, tmp_path), rows)
    for sample, second in zip(samples, sound.reshape(1200, -1), strict=True):
        assert np.array_equal(from_wav(sample["wav"]), second)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < sound.nbytes / 4


def test_a_video_is_the_same_from_disk_as_from_memory(tmp_path):
    path = write_talk(tmp_path / "talk.mp4", ["yes", "no"])
    whole = recording.Recording(path, recording.Crop(landmarks="opencv")).whole()
    mapped = recording.Recording(path, recording.Crop(landmarks="opencv")).on_disk(tmp_path)
    np.testing.assert_equal(mapped.window(9, 40).streams, whole.window(9, 40).streams)


def test_grid_through_a_manifest_gives_the_same_clips(shared, tmp_path):
    grid, lines = tmp_path / "data/raw/grid", ["file,word,start,end,speaker"]
    for video in sorted((shared / "grid/s1").iterdir())[::42]:
        alignment = f"alignments/s1/{video.stem}.align"
        for name in (f"s1/{video.name}", alignment):
            (grid / name).parent.mkdir(parents=True, exist_ok=True)
            (grid / name).symlink_to(shared / "grid" / name)
        lines += [f"s1/{video.name},{w},{a},{b},s1" for w, a, b in spoken_words(grid / alignment)]
    (grid / "clips.csv").write_text("\n".join(lines))
    grid.with_name("manifest").symlink_to(grid)

    def clips(preset):
        with contextlib.chdir(tmp_path):
            shards = ShardSet(prepared(bare_project(tmp_path, preset=preset), "shards"))
        words = enumerate(shards.column("word"))
        return [(word, shards.read(n, "video"), shards.read(n, "audio")) for n, word in words]

    listed = clips("manifest")
    assert len(listed) == 144
    assert listed == clips("grid")

"""For drawn corpora and settings, the parts of a split have no speech in common.

The oracle never reads the pipeline's hashes: it knows which file was copied from which, and works
out each clip's frames from the annotations that it wrote.
"""

import json
import random
import shutil
from collections import defaultdict
from itertools import product

import pyarrow.parquet as pq
import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from pipeline_steps.corpora import CORPORA
from pipeline_steps.corpora.demo import synthetic
from pipeline_steps.corpora.grid.words import WORDS
from tests.corpora import LRW1000, lrw1000_folder
from tests.projects import TINY, Project
from tests.recordings import ffmpeg, write_take
from tests.voices import spoken, write_sound

drawn = settings(max_examples=3, phases=[Phase.generate])
seeds, splits = st.integers(0, 10**6), st.lists(st.integers(0, 50), min_size=3, max_size=3)


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    """Distinct takes, each with a face and a voice of its own."""
    folder = tmp_path_factory.mktemp("pool")
    return [write_take(folder / f"{number}.mp4", f"word {number}", number) for number in range(60)]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    def make(**changes):
        project = Project(tmp_path_factory.mktemp("drawn"))
        project.write_params(TINY | changes)
        return project

    return make


def place(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


def in_two_parts(project, number, footage):
    """`footage` gives what a clip is made of, from its id. Also returns split.json."""
    project.make("split", split=number)
    rows, about = project.split(split=number)
    parts = defaultdict(set)
    for row in rows:
        for piece in footage(row["id"]):
            parts[piece].add(row["part"])
        if row["novel"]:
            parts[row["word"]].add(row["part"])
    assert {row["part"] for row in rows} == {"train", "val", "test"}
    return [piece for piece, found in parts.items() if len(found) > 1], about


def assert_disjoint(project, numbers, footage):
    for number in numbers:
        shared, about = in_two_parts(project, number, footage)
        assert shared == []
        assert set(about["overlap"].values()) == {0}


def test_every_adapter_is_covered_here():
    assert {name for name in CORPORA if f"test_{name}" in globals()} == set(CORPORA)


@drawn
@given(st.integers(1, 3), st.integers(1, 2), splits)
def test_demo(folders, clips, held_out, numbers):
    project = folders(demo={"words": [2, 1, 2], "clips": [clips, 1, 1], "held_out": held_out})
    assert_disjoint(project, numbers, lambda clip: [clip])


@drawn
@given(seeds, splits)
def test_lrw(folders, pool, seed, numbers):
    rng, originals = random.Random(seed), {}
    counts = {"words": [3, 2, 2], "clips": [rng.randint(2, 3), 1, 1], "held_out": rng.randint(1, 2)}
    project = folders(corpora="lrw", lrw=counts)
    for word in synthetic.vocabulary(8):
        for folder, count in {"train": 7, "val": 1, "test": 1}.items():
            for number in range(count):
                clip = f"{word}/{folder}/{word}_{number + 1:05}"
                originals[clip] = rng.choice(pool)
                place(originals[clip], project / f"data/raw/lrw/{clip}.mp4")
    assert_disjoint(project, numbers, lambda clip: [originals[clip]])


@drawn
@given(st.integers(12, 16), st.integers(3, 6), splits)
def test_lrw1000(folders, tracks, clips, numbers):
    project = folders(corpora="lrw1000", lrw1000=LRW1000 | {"clips": clips})
    info = lrw1000_folder(project / "data/raw/lrw1000", tracks=tracks)[2]
    frames = {}
    for line in (info / "all_audio_video.txt").read_text(encoding="utf-8").splitlines():
        track, sound, _, word, start, end = line.split(",")
        first = int((int(float(start) * 25) + int(float(end) * 25) + 2) / 2 - 20)
        frames[f"{word}_{track}_{sound}"] = [(track, n) for n in range(first, first + 40)]
    assert_disjoint(project, [number + 1 for number in numbers], frames.get)

    # The authors' draw is the one exception, and its overlap is stated.
    shared, about = in_two_parts(project, 0, frames.get)
    rows, _ = project.split()
    validated = {frame for row in rows if row["part"] == "val" for frame in frames[row["id"]]}
    tested = [bool(validated & set(frames[r["id"]])) for r in rows if r["part"] == "test"]
    assert shared
    assert about["overlap"]["test with val"] == pytest.approx(
        100 * sum(tested) / len(tested), abs=0.01
    )
    assert about["overlap"]["all"] > 20


@drawn
@given(seeds, st.sampled_from(["sentences", "speakers"]), splits)
def test_grid(folders, pool, seed, held_out, numbers):
    rng, footage = random.Random(seed), {}
    speakers = rng.sample(range(1, 35), rng.randint(3, 5))
    project = folders(corpora="grid", grid={"speakers": speakers, "held_out": held_out})
    raw = project / "data/raw/grid"
    for speaker in speakers:
        (raw / f"alignments/s{speaker}").mkdir(parents=True)
        for sentence in (f"x{speaker}n{number}" for number in range(5)):
            place(original := rng.choice(pool), raw / f"s{speaker}/{sentence}.mp4")
            lines = []
            for position, centre in enumerate(sorted(rng.sample(range(7, 22), 3))):
                lines.append(f"{centre}000 {centre + 1}000 {rng.choice(WORDS)}\n")
                pieces = [(original, frame) for frame in range(centre - 6, centre + 7)]
                if held_out == "speakers":
                    pieces.append(speaker)
                footage[f"s{speaker}/{sentence}/{position}"] = pieces
            (raw / f"alignments/s{speaker}/{sentence}.align").write_text("".join(lines))
    assert_disjoint(project, numbers, footage.get)


COPIES = {
    "copy.mp4": [],
    "remuxed.mov": ["-c", "copy"],
    "converted.mkv": ["-preset", "ultrafast", "-c:a", "libopus", "-b:a", "24k"],
    "quieter and later.mp4": ["-preset", "ultrafast", "-af", "volume=0.5,adelay=30"],
}


@drawn
@given(seeds, splits)
@example(45880, [6])  # in which Opus leaves a copy little like its original
def test_folder(folders, pool, seed, numbers):
    rng, originals = random.Random(seed), {}
    project = folders(preset="folder", folder={"novel_share": rng.uniform(0.1, 0.4)})
    raw, takes = project / "data/raw/folder", iter(rng.sample(pool, len(pool)))
    for word in "abcdefg"[: rng.randint(6, 7)]:
        for number in range(rng.randint(4, 5)):
            originals[f"{word}/{number}.mp4"] = take = next(takes)
            place(take, raw / word / f"{number}.mp4")
            if rng.random() < 0.4:
                name, options = rng.choice(list(COPIES.items()))
                originals[f"{word}/{number} {name}"], copy = take, raw / word / f"{number} {name}"
                if options:
                    ffmpeg("-i", take, *options, copy)
                else:
                    place(take, copy)
    assert_disjoint(project, numbers, lambda clip: [originals[clip]])
    rows, about = project.split(split=numbers[0])
    assert sorted(originals[row["id"]] for row in rows) == sorted(set(originals.values()))
    assert json.dumps(about["notes"]).count("left out as copies") == 1


@drawn
@given(st.sets(st.integers(1, 30), min_size=3, max_size=7), splits)
def test_arabic(folders, speakers, numbers):
    project = folders(corpora="arabic")
    for speaker in speakers:
        for word in range(40):
            path = project / f"data/raw/arabic/word {word}/{speaker:08}_NO_01.wav"
            write_sound(path, spoken(str(word), speaker))
    assert_disjoint(project, numbers, lambda clip: [int(clip.split("/")[1][:8])])


@settings(drawn, max_examples=1)
@given(splits)
def test_starter(folders, numbers):
    project = folders(corpora="starter", starter={"words": 2})
    for word, speaker in product(range(12), range(1, 7)):
        path = project / f"data/raw/arabic/word {word}/{speaker:08}_NO_01.wav"
        write_sound(path, spoken(str(word), speaker))
    for word in "ab":
        write_sound(project / f"data/raw/starter/2-words/{word}/voice.wav", spoken(word))
    assert_disjoint(project, numbers, lambda clip: [clip.split("/")[1].partition("-")[0][:8]])


@drawn
@given(seeds, st.sampled_from(["clips", "speakers"]), splits)
def test_manifest(folders, seed, held_out, numbers):
    """Unbroken speech, in which neighbours share frames, and a copy of one recording."""
    rng, lines, footage = random.Random(seed), ["file,word,start,end,speaker"], {}
    project = folders(preset="manifest", manifest={"held_out": held_out, "clip_frames": 25})
    raw = project / "data/raw/manifest"
    for speaker in range(rng.randint(6, 8)):
        words = rng.sample(list("abcdefghij") * 6, 60)
        sounds = [spoken(word, speaker, number) for number, word in enumerate(words)]
        names = [write_sound(raw / f"{speaker}.wav", *sounds).name]
        if speaker == 0:
            place(raw / "0.wav", raw / "copy.wav")
            names.append("copy.wav")
        for name in names:
            for number, word in enumerate(words):
                start = round(0.6 * number + 0.2, 1)
                lines.append(f"{name},{word},{start},{start + 0.2:.1f},{speaker}")
                frames = [(speaker, 15 * number + 7 + n) for n in range(-11, 12)]
                footage[name, start] = frames + [speaker] * (held_out == "speakers")
    (raw / "clips.csv").write_text("\n".join(lines))
    project.make("shards")
    listed = pq.read_table(project.one("data/shards/manifest/*/clips.parquet")).to_pylist()
    places = {row["id"]: (row["source"], row["start"]) for row in listed}
    assert_disjoint(project, numbers, lambda clip: footage[places[clip]])

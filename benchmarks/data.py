"""Preparing and loading clips in LRW's format."""

import pickle
import tempfile
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from pipeline_steps.shard_reader import ShardClips
from pipeline_steps.shards import prepare, prepared, write_shard

from benchmarks import plain
from benchmarks.measure import Row, Size, cpu_clock, pinned, seconds, timed
from pipeline_steps import corpora
from pipeline_steps.corpora import grid, synthetic
from protocat.data.inputs import scaled
from protocat.media import decode

CLIPS = 64
SETTINGS = {"crop": 1, "frames": 29, "samples": 19_456}


def write_clips(folder: Path) -> list[Path]:
    """Real faces cost more to code than cartoons, so cut them from GRID where it is present."""
    paths = [folder / "BAMUS/train" / f"BAMUS_{number:05}.mp4" for number in range(CLIPS)]
    real = list(grid.videos(corpora.RAW / "grid", 1).values())
    for number, path in enumerate(paths):
        if len(real) < CLIPS:
            synthetic.write_clip(path)
            continue
        frames = np.stack(list(decode.frames(decode.probe(real[number]))))[25:54, 32:288, 30:286]
        sound = decode.whole_sound(real[number])[16_000:][:18_560] / np.float32(32768)
        synthetic.encode(path, frames, sound)
    return paths


def data(size: Size) -> Iterator[Row]:
    """Only at the paper's size, which the demo's clips share. The release cannot read GRID."""
    if size.name != "paper":
        return
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        paths, shard = write_clips(folder), folder / "shard.tar"
        rows = [corpora.Row(p.stem, "word", str(p), "train", False) for p in paths]
        pickles = [path.with_suffix(".pkl") for path in paths]

        def ours() -> list[dict]:
            return write_shard(shard, (prepare("box", folder, SETTINGS, [row])[0] for row in rows))

        index = ours()
        ours_seconds, peak = timed(ours, cpu_clock)
        theirs = seconds(lambda: list(map(plain.prepare, paths, pickles)), cpu_clock)
        yield Row(
            "prepare a clip",
            size.name,
            1e3 * ours_seconds / CLIPS,
            1e3 * theirs / CLIPS,
            "CPU ms",
            peak,
        )

        many = [
            corpora.Row(
                f"{n}",
                "word",
                f"{'./' * (n // CLIPS)}{paths[n % CLIPS].relative_to(folder)}",
                "train",
                False,
            )
            for n in range(12 * CLIPS)
        ]

        def on_cores(count: int) -> float:
            with pinned(count):  # or the process that writes would borrow the second core
                return seconds(
                    lambda: write_shard(
                        folder / "many.tar", prepared("box", folder, SETTINGS, many, count)
                    )
                )

        one, two = on_cores(1), on_cores(2)
        yield Row(
            "prepare a clip, 2 cores against 1",
            size.name,
            1e3 * two / len(many),
            1e3 * one / len(many),
            "ms",
        )

        corpus = SimpleNamespace(
            column=lambda part, name: np.array([clip[name] for clip in index]),
            shards=SimpleNamespace(file=folder.joinpath),
        )
        tables = [ShardClips(corpus, "train", stream) for stream in ("video", "audio")]
        batch, augment = np.arange(CLIPS), np.random.default_rng(0).random((CLIPS, 3))
        ours_seconds, peak = timed(lambda: [scaled(table.read(batch, augment)) for table in tables])
        yield Row(
            "load a batch of 64",
            size.name,
            1e3 * ours_seconds,
            1e3 * seconds(lambda: plain.load(pickles)),
            "ms",
            peak,
        )
        their_bytes = np.mean(
            [sum(map(len, pickle.loads(path.read_bytes())["video"])) for path in pickles]
        )
        yield Row(
            "video on disk",
            size.name,
            np.mean([clip["jpg_size"] for clip in index]) / 1e3,
            their_bytes / 1e3,
            "kB a clip",
        )

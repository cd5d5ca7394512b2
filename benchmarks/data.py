"""Preparing and loading clips in LRW's format."""

import pickle
import tempfile
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks import plain
from benchmarks.measure import Row, Size, cpu_clock, pinned, seconds, timed
from pipeline_steps.corpora.cuts import Cropping
from pipeline_steps.corpora.demo import synthetic
from pipeline_steps.corpora.grid import Grid, GridOptions
from pipeline_steps.corpora.tables import Row as ClipRow
from pipeline_steps.prepare.write_shards import prepare, prepared, write_shard
from pipeline_steps.specs.prepare import WriteShards
from pipeline_steps.store.clips import ShardClips
from pipeline_steps.store.shards import ShardSet
from protocat.data.inputs import scaled
from protocat.media import decode

CLIPS = 64
SPEC = WriteShards(
    corpus="lrw", selection={}, version=1, data_version=1, crop=1, landmarks=None, recordings=None
)
CROPPING = Cropping(SPEC, frames=29, samples=19_456)


def write_clips(folder: Path) -> list[Path]:
    """Real faces cost more to code than cartoons, so cut them from GRID where it is present."""
    paths = [folder / "BAMUS/train" / f"BAMUS_{number:05}.mp4" for number in range(CLIPS)]
    real = list(Grid(GridOptions()).videos(1).values())
    for number, path in enumerate(paths):
        if len(real) < CLIPS:
            synthetic.write_clip(path)
            continue
        frames = np.stack(list(decode.frames(real[number])))[25:54, 32:288, 30:286]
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
        rows = [ClipRow(path.stem, "word", str(path)) for path in paths]
        pickles = [path.with_suffix(".pkl") for path in paths]

        def ours() -> list[dict]:
            return write_shard(shard, (prepare(folder, CROPPING, [row])[0] for row in rows))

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
            ClipRow(
                f"{n}",
                "word",
                f"{'./' * (n // CLIPS)}{paths[n % CLIPS].relative_to(folder)}",
            )
            for n in range(12 * CLIPS)
        ]

        def on_cores(count: int) -> float:
            with pinned(count):  # or the process that writes would borrow the second core
                return seconds(
                    lambda: write_shard(
                        folder / "many.tar", prepared(folder, CROPPING, many, count)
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

        pq.write_table(pa.Table.from_pylist(index), folder / "index.parquet")
        unchecked = SimpleNamespace(
            file=folder.joinpath,
            json=lambda name: {},
            manifest=SimpleNamespace(content={"format": 2}),
        )
        tables = [ShardClips(ShardSet(unchecked), np.arange(CLIPS), s) for s in ("video", "audio")]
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

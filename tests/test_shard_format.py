"""Golden tests. If one fails, the same settings now give other shards: raise SHARD_VERSION."""

import hashlib

import numpy as np

from pipeline_steps.corpora.grid import Grid, GridOptions
from pipeline_steps.corpora.tables import Row
from pipeline_steps.graph.shard_sets import SHARD_VERSION
from pipeline_steps.prepare.write_shards import prepare, write_shard
from protocat.media.clip import from_jpeg, from_wav, to_jpeg, to_wav
from tests.corpora import cropping


def test_the_bytes_of_a_shard(tmp_path):
    ramp = (np.arange(2 * 96 * 96) % 251).astype(np.uint8)
    sample = {
        "id": "take 1.0",
        "word": "thank you",
        "jpg": to_jpeg(ramp),
        "wav": to_wav(np.arange(1280)),
    }
    (row,) = write_shard(tmp_path / "0.tar", [sample])
    data = (tmp_path / "0.tar").read_bytes()
    assert data[row["wav_offset"] :][: row["wav_size"]] == to_wav(np.arange(1280))
    assert (SHARD_VERSION, hashlib.sha256(data).hexdigest()[:16]) == (2, "6e38f6765d358825")


def test_the_crop_of_grid(shared):
    blue = Row("blue", "blue", "s1/bbaf2n.mpg", "s1", 1.18, 1.36)
    settings = cropping(Grid(GridOptions()), 13, 8320, "opencv")
    (sample,) = prepare(shared / "grid-originals", settings, [blue])
    # Decoders round differently from one processor to another, so compare coarsely.
    blocks = from_jpeg(sample["jpg"])[6].reshape(3, 32, 3, 32).mean(axis=(1, 3))
    np.testing.assert_allclose(
        blocks.ravel(), [170.9, 147.3, 168.7, 160.5, 120.1, 146.8, 159.2, 128.1, 128.2], atol=1
    )
    np.testing.assert_allclose(
        from_wav(sample["wav"]).reshape(4, -1).std(axis=1),
        [8750.0, 4171.0, 5204.0, 3609.0],
        rtol=0.01,
    )

"""Golden tests. If one fails, the same settings now give other shards: raise SHARD_FORMAT."""

import hashlib

import numpy as np
from pipeline_steps.shard_set import SHARD_FORMAT
from pipeline_steps.shards import prepare, write_shard

from pipeline_steps.corpora import Row, grid
from protocat.media.clip import from_jpeg, from_wav, to_jpeg, to_wav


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
    assert (SHARD_FORMAT, hashlib.sha256(data).hexdigest()[:16]) == (1, "6e38f6765d358825")


def test_the_split_and_the_crop_of_grid(shared):
    rows = grid.clip_table(
        shared / "grid", {"speakers": [1], "held_out": "sentences", "split": 0}
    ).rows
    listing = "".join(f"{row.id} {row.split}" for row in rows)
    assert (SHARD_FORMAT, hashlib.sha256(listing.encode()).hexdigest()[:16]) == (
        1,
        "373b9ef9c24e7e19",
    )
    blue = Row("blue", "blue", "s1/bbaf2n.mpg", "train", False, "s1", 1.18, 1.36)
    settings = {"crop": 1, "landmarks": "opencv", "frames": 13}
    (sample,) = prepare("faces", shared / "grid-originals", settings, [blue])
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

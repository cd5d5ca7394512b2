"""Finding and understanding the shard sets and runs of format 1, which 0.2.0 wrote.

Such a shard set holds the clips of one class split. Nothing here changes a stored file.
"""

import hashlib
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from pipeline_steps.corpora.adapter import Adapter, RawFiles
from pipeline_steps.corpora.lists import PAPER_WORDS
from pipeline_steps.corpora.lrw import clips_in
from pipeline_steps.specs.prepare import WriteShards
from pipeline_steps.store.hashing import digest
from pipeline_steps.store.manifest import NAME, Manifest

SHARD_NAME = re.compile(r"split(\d+)-[0-9a-f]{12}")
SAMPLE_BYTES = 1024
# What 0.2.0 did, where later releases have a setting.
ENCODER = {"init": "torch"}
RECIPE = {"schedule_step": "step", "shared_floor": False, "head_decay": "plain"}
PRETRAINING = RECIPE | {"select_by": "base-and-novel"}
META = RECIPE | {"base_start": "evaluation"}


def sampled(root: Path, files: Iterable[Path], read: bool = True) -> str:
    """A hash of names and sizes and, with `read`, of a little from each file's middle and end."""
    total = hashlib.sha256()
    for name in sorted(map(str, files)):
        with suppress(OSError):
            size = os.stat(name).st_size
            total.update(f"{name[len(str(root)) + 1 :]} {size}\n".encode(errors="replace"))
            if read:
                with open(name, "rb", buffering=0) as file:
                    for offset in (size // 2, max(size - SAMPLE_BYTES, 0)):
                        total.update(os.pread(file.fileno(), SAMPLE_BYTES, offset))
    return total.hexdigest()[:12]


def fingerprint(adapter: Adapter, raw: RawFiles) -> str:
    """Of the raw data, as 0.2.0 took it."""
    if raw.names:
        return f"{raw.form}:{digest([sampled(raw.root, raw.files), raw.names])}"
    if (adapter.name, raw.form) != ("lrw", "folder"):
        return f"{raw.form}:{sampled(raw.root, raw.files)}"
    files = raw.files
    if adapter.split_options(0) != {"words": PAPER_WORDS, "clips": [530, 35, 35], "held_out": 150}:
        files = [raw.root / f"{clip}.mp4" for clip in clips_in(raw.root, os.listdir(raw.root))]
    return f"{raw.form}:{sampled(raw.root, files, read=False)}"


def wanted_settings(adapter: Adapter, spec: WriteShards, split: int) -> dict[str, Any]:
    """The settings with which 0.2.0 would have written these shards."""
    settings = adapter.options.model_dump(mode="json")
    if lists := settings.get("lists"):
        settings["own_lists"] = sampled(Path(lists), Path(lists).glob("*.csv"))
    if "by_track" in settings:
        settings["by_track"] = adapter.split_options(split)["by_track"]
    if adapter.is_collection:
        settings = {name: settings[name] for name in ("clip_frames", "novel_share")}
        raw = adapter.raw_files()
        settings["clips"] = fingerprint(adapter, raw) if raw else spec.recordings
    for name in ("url", "parts", "lists", "frames", "audio", "info"):
        settings.pop(name, None)
    settings |= {"corpus": spec.corpus, "split": split, "crop": spec.crop, "format": 1}
    settings |= {"data_version": spec.data_version}
    return settings | ({"landmarks": spec.landmarks} if spec.landmarks else {})


def matching_shards(
    folders: list[Path], adapter: Adapter, spec: WriteShards, split: int
) -> Manifest | None:
    candidates = [f for f in folders if SHARD_NAME.fullmatch(f.name) and (f / NAME).exists()]
    if not candidates:
        return None
    key = digest(["shards", wanted_settings(adapter, spec, split), {}, {}])
    return next((Manifest.read(f) for f in candidates if f.name == f"split{split}-{key}"), None)


def gives_its_split(shards: str, corpus: str, start_from: Path | None) -> bool:
    """Whether the split that the shards were written with stands, or one is drawn from them.

    GRID's let validation and test share sentences, and a folder's knew of no starting model.
    """
    if not SHARD_NAME.fullmatch(Path(shards).name):
        return False
    return corpus != "grid" and not (corpus == "folder" and start_from)

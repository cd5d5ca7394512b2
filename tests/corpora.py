"""Small corpora with the layouts, codecs and quirks of the licensed ones."""

import hashlib
import io
import tarfile
from importlib import import_module

import cv2
import numpy as np

from pipeline_steps.corpora.cuts import Cropping
from pipeline_steps.corpora.demo import synthetic
from pipeline_steps.corpora.lrw.archive import PARTS
from pipeline_steps.specs.prepare import SplitClasses, WriteShards
from pipeline_steps.store.shards import Catalogue
from pipeline_steps.store.starting_model import Seen
from protocat.media.clip import to_wav

LRW = {"words": [2, 2, 2], "clips": [1, 1, 1], "held_out": 1}
LRW1000 = {"words": [2, 2, 2], "clips": 3, "held_out": 1}
PINYIN = ["ni hao", "n", "C", "zhei xie", "a_b & <c>", "zhan lve", "rare"]
LAYOUTS = {
    "makers": ("LRW1000_Public/images", "LRW1000_Public/audio", "LRW1000_Public/info"),
    "authors": ("lip_images/lip_images", "audio/LRW1000_Public/audio", "info"),
    "others": ("lip_images", "audio", "."),
}


def lrw_folder(root):
    for word in synthetic.vocabulary(7):
        for folder, count in {"train": 3, "val": 1, "test": 1}.items():
            for number in range(1, count + 1):
                synthetic.write_clip(
                    path := root / "lipread_mp4" / word / folder / f"{word}_{number:05}.mp4"
                )
                path.with_suffix(".txt").write_text("Duration: 0.38 seconds\n")
    return root


def lrw_tar(folder, mode="w", prefix="lipread_mp4"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as archive:
        archive.add(folder / "lipread_mp4", prefix)
    return buffer.getvalue()


def lrw_parts(folder):
    tar = lrw_tar(folder)
    size = len(tar) // len(PARTS) + 1
    return {name: tar[n * size : (n + 1) * size] for n, name in enumerate(PARTS)}


def md5s(files):
    return {name: hashlib.md5(content).hexdigest() for name, content in files.items()}


def identifier(*parts):
    return hashlib.md5(repr(parts).encode()).hexdigest()


def lrw1000_folder(root, layout="makers", tracks=6):
    """Each track says every word once. Frame n is flat grey of level 2n, so it can be told."""
    frames, audio, info = (root / name for name in LAYOUTS[layout])
    rng, lines = np.random.default_rng(0), []
    audio.mkdir(parents=True)
    info.mkdir(exist_ok=True)
    for number in range(tracks):
        (track := frames / identifier(number)).mkdir(parents=True)
        for frame in range(1, 111):
            cv2.imwrite(
                str(track / f"{frame}.jpg"), np.full((60 + number, 70, 3), 2 * frame, np.uint8)
            )
        for place, word in enumerate(PINYIN[: -1 if number else None]):
            start, sound = round(0.2 + 0.48 * place, 2), identifier(number, word)
            (audio / f"{sound}.wav").write_bytes(to_wav(rng.integers(100, 999, 10_880)))
            lines.append(f"{track.name},{sound},你好,{word},{start},{round(start + 0.28, 2)}\n")
    (info / "all_audio_video.txt").write_text("".join(lines), encoding="utf-8")
    return frames, audio, info


def drawn_split(adapter, split=0):
    """The rows and the draw of a corpus, as if all its clips had been cropped."""
    table = adapter.clip_table()
    spec = SplitClasses(
        corpus=adapter.name,
        selection=adapter.split_options(split),
        options=adapter.options.model_dump(mode="json"),
        split=split,
        stored=False,
    )
    catalogue = Catalogue(table.rows, {}, table.facts)
    drawn = import_module(adapter.splitter).draw(catalogue, spec, Seen())
    rows = {row.id: row for row in table.rows}
    return [(rows[clip], part) for clip, part in drawn.clips], drawn


def cropping(adapter, frames, samples, landmarks=None):
    spec = WriteShards(
        corpus=adapter.name,
        selection=adapter.shard_options(),
        version=1,
        data_version=1,
        crop=1,
        landmarks=landmarks,
        recordings=None,
    )
    return Cropping(spec, frames, samples)

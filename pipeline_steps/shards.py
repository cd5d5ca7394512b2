"""Crop every clip, and write WebDataset shards with an index of byte offsets."""

import hashlib
import os
import tarfile
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from functools import partial
from itertools import chain, groupby, islice
from multiprocessing import Pool
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline_steps.corpora import CORPORA, RAW, Options, Row, adapter
from pipeline_steps.readers import READERS, crop_of
from pipeline_steps.step import Result, Step, run
from protocat.errors import InputError
from protocat.media.clip import to_jpeg, to_wav
from protocat.media.faces import landmarker
from protocat.progress import log, tracked

CLIPS_PER_SHARD = 1000
SOURCES_IN_FLIGHT = 1024
Sample = dict[str, Any]  # a row's fields, with either its encoded clip or an `error`


def prepare(reader: str, root: Path, settings: Options, rows: list[Row]) -> list[Sample]:
    """The samples of one source."""
    cv2.setNumThreads(1)
    if reader == "faces":
        landmarker(settings["landmarks"])  # its failure is no fault of one clip
    samples, cutter = [], None
    for row in rows:
        try:
            cutter = cutter or READERS[reader](root, row.source, settings)
            cut = cutter(row)
        except InputError as error:
            samples.append(vars(row) | {"error": str(error).replace(f"{root}/", "")})
            continue
        video, audio = cut.clip.streams["video"], cut.clip.streams["audio"]
        samples.append(
            vars(row)
            | {"first": cut.first, "flaw": cut.flaw, "jpg": to_jpeg(video), "wav": to_wav(audio)}
        )
    return samples


def prepared(
    reader: str, root: Path, settings: Options, rows: list[Row], processes: int
) -> Iterator[Sample]:
    """Training clips first, in an order that does not depend on the number of processes."""
    groups = defaultdict(list)
    for row in rows:
        groups[row.split != "train", row.source].append(row)
    sources = [groups[key] for key in sorted(groups)]
    work = partial(prepare, reader, root, settings)
    with Pool(processes) as pool:
        # In slices, so that a slow disk cannot make results pile up in memory.
        slices = (
            sources[n : n + SOURCES_IN_FLIGHT] for n in range(0, len(sources), SOURCES_IN_FLIGHT)
        )
        results = chain.from_iterable(pool.imap(work, some, 4) for some in slices)
        yield from chain.from_iterable(tracked(results, len(sources), "cropping"))


def write_shard(path: Path, samples: Iterable[Sample]) -> list[Sample]:
    """Write a tar, and return its rows of the index."""
    from webdataset import TarWriter  # it loads torch, which the workers are better off without

    index = []
    with (
        path.open("wb") as file,
        TarWriter(file, encoder=False, mtime=0, format=tarfile.USTAR_FORMAT) as writer,
    ):
        for sample in samples:
            media = {kind: sample.pop(kind) for kind in ("jpg", "wav")}
            key = hashlib.sha256(sample["id"].encode()).hexdigest()[:20]
            for kind, data in (media | {"txt": sample["word"].encode()}).items():
                if kind in media:
                    offset = writer.tarstream.offset + tarfile.BLOCKSIZE
                    sample |= {f"{kind}_offset": offset, f"{kind}_size": len(data)}
                writer.write({"__key__": key, kind: data})
            index.append(sample | {"key": key, "shard": path.name})
    return index


def overlap(index: list[Sample], frames: int) -> float:
    """The percent of validation and test clips that share a frame with a training clip."""
    trained = defaultdict(list)
    for clip in index:
        if clip["split"] == "train":
            trained[clip["source"]].append(clip["first"])
    shared = [
        any(abs(first - clip["first"]) < frames for first in trained[clip["source"]])
        for clip in index
        if clip["split"] != "train"
    ]
    return round(100 * float(np.mean(shared)), 2)


def shards(step: Step) -> None:
    # Where workers load torch, each keeps to one thread, and off the GPUs of other jobs.
    os.environ.update(OMP_NUM_THREADS="1", CUDA_VISIBLE_DEVICES="")
    listed = Result(Path(step.local["table"]))
    table = listed.json("table.json")
    rows = [Row(**row) for row in pq.read_table(listed.file("clips.parquet")).to_pylist()]
    corpus = step.settings["corpus"]
    facts, raw = CORPORA[corpus], RAW / corpus
    shape = {name: table[name] for name in ("frames", "samples")}
    settings = step.settings | step.local
    skipped = [{"clip": clip, "cause": cause} for clip, cause in table["problems"]]

    def refuse_if_too_many(count: int, total: int) -> None:
        if count > settings["max_skipped"] * total or not total:
            listing = "".join(f"\n  {p['clip']}: {p['cause']}" for p in skipped[-5:])
            raise InputError(
                f"{raw}: {count} of {total} clips are missing or unreadable, which is more than "
                f"`max_skipped` ({settings['max_skipped']:.0%}) allows. Among them:{listing}\n"
                f"Expected: {adapter(corpus).__doc__}"
            )

    def usable(samples: Iterator[Sample]) -> Iterator[Sample]:
        for sample in samples:
            if "error" not in sample:
                yield sample
                continue
            skipped.append({"clip": sample["id"], "cause": sample["error"]})
            refuse_if_too_many(len(skipped), len(rows) + len(table["problems"]))

    refuse_if_too_many(len(skipped), len(rows) + len(skipped))
    index: list[Sample] = []
    with tempfile.TemporaryDirectory(dir=step.work) as scratch:
        root = raw
        if hasattr(adapter(corpus), "sources"):
            root = adapter(corpus).sources(raw, settings, rows, Path(scratch))
        samples = usable(prepared(facts.reader, root, step.settings | shape, rows, step.threads))
        for held_out, part in groupby(samples, lambda sample: sample["split"] != "train"):
            group = iter(part)
            for number, first in enumerate(group):
                name = f"{'heldout' if held_out else 'train'}-{number:04}.tar"
                written = write_shard(
                    step.out / name, chain([first], islice(group, CLIPS_PER_SHARD - 1))
                )
                step.counts[name] = len(written)
                index += written

    flawed = [{"clip": clip["id"], "cause": flaw} for clip in index if (flaw := clip.pop("flaw"))]
    log.info(
        "%d clips, %d of them flawed; %d skipped (see corpus.json)",
        len(index),
        len(flawed),
        len(skipped),
    )
    for note in table["notes"]:
        log.warning(note)
    pq.write_table(pa.Table.from_pylist(index), step.out / "index.parquet")
    words = sorted({(row.novel, row.word) for row in rows})
    about = {
        "corpus": corpus,
        "words": [word for _, word in words],
        "base": sum(not novel for novel, _ in words),
    }
    about |= shape | asdict(facts) | {"crop": asdict(crop_of(facts.reader, settings))}
    about |= {"published": table["published"], "overlap": overlap(index, table["frames"])}
    step.write_json(
        "corpus.json", about | {"notes": table["notes"], "skipped": skipped, "flawed": flawed}
    )
    step.facts["raw"] = table["raw"]


if __name__ == "__main__":
    run(shards)

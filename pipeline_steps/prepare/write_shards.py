"""Crop every clip, and write WebDataset shards with an index of byte offsets."""

import hashlib
import os
import pickle
import shutil
import tarfile
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from itertools import chain, islice
from multiprocessing import Pool
from pathlib import Path
from typing import Any

import cv2
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline_steps.corpora import CORPORA, adapter_of
from pipeline_steps.corpora.cuts import Cropping
from pipeline_steps.corpora.tables import Row
from pipeline_steps.prepare.skipping import refuse_too_many
from pipeline_steps.specs.prepare import WriteShards
from pipeline_steps.step import Step, run
from pipeline_steps.store.shards import STREAM_KINDS, content_hash
from protocat.errors import InputError
from protocat.files import checksum
from protocat.media.clip import to_jpeg, to_wav
from protocat.media.faces import landmarker
from protocat.progress import log, tracked

CLIPS_PER_SHARD = 1000
SOURCES_IN_FLIGHT = 1024
CLIPS_IN_MEMORY = 100  # of one source
ENCODERS: dict[str, Callable[..., bytes]] = {"video": to_jpeg, "audio": to_wav}
Sample = dict[str, Any]  # a row's fields, with either its encoded clip or an `error`


def samples_of(root: Path, cropping: Cropping, rows: list[Row]) -> Iterator[Sample]:
    """Of one source."""
    cv2.setNumThreads(1)
    if cropping.spec.landmarks:
        landmarker(cropping.spec.landmarks)  # its failure is no fault of one clip
    source, reader = rows[0].source, import_module(CORPORA[cropping.spec.corpus].reader)

    def failed(row: Row, error: InputError) -> Sample:
        return vars(row) | {"error": str(error).replace(f"{root}/", "")}

    try:
        cutter = reader.open_source(root, source, cropping)
    except InputError as error:
        yield from [failed(row, error) for row in rows]
        return
    recording = checksum(root / source)[:16] if (root / source).is_file() else source
    for row in rows:
        try:
            cut = cutter(row)
        except InputError as error:
            yield failed(row, error)
            continue
        media = {
            kind: ENCODERS[stream](cut.clip.streams[stream])
            for stream, kind in STREAM_KINDS.items()
            if stream in cropping.spec.streams
        }
        identity = {"recording": recording, "content": content_hash(*media.values())}
        yield vars(row) | {"first": cut.first, "flaw": cut.flaw} | identity | media


@dataclass(frozen=True)
class Spilled:
    """A long recording's samples, which wait in a file until they are read, once."""

    path: Path
    count: int

    def __iter__(self) -> Iterator[Sample]:
        with self.path.open("rb") as file:
            self.path.unlink()
            yield from (pickle.load(file) for _ in range(self.count))


def prepare(root: Path, cropping: Cropping, rows: list[Row]) -> Iterable[Sample]:
    """The samples of one source, in a form that a worker can hand over."""
    samples = samples_of(root, cropping, rows)
    if len(rows) <= CLIPS_IN_MEMORY:
        return list(samples)
    with tempfile.NamedTemporaryFile(dir=cropping.scratch, delete=False) as file:
        for sample in samples:
            pickle.dump(sample, file)
    return Spilled(Path(file.name), len(rows))


def prepared(root: Path, cropping: Cropping, rows: list[Row], processes: int) -> Iterator[Sample]:
    """In an order that does not depend on the number of processes."""
    groups = defaultdict(list)
    for row in {row.id: row for row in rows}.values():
        groups[row.source].append(row)
    sources = [groups[source] for source in sorted(groups)]
    cv2.setNumThreads(1)  # a forked worker would wait for ever on threads that it does not have
    with Pool(processes) as pool:
        # In slices, so that a slow disk cannot make results pile up in memory.
        slices = (
            sources[n : n + SOURCES_IN_FLIGHT] for n in range(0, len(sources), SOURCES_IN_FLIGHT)
        )
        work = partial(prepare, root, cropping)
        batch = 4 if len(sources) > 16 * processes else 1  # a few sources may be long ones
        results = chain.from_iterable(pool.imap(work, some, batch) for some in slices)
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
            media = {kind: sample.pop(kind) for kind in STREAM_KINDS.values() if kind in sample}
            key = hashlib.sha256(sample["id"].encode()).hexdigest()[:20]
            for kind, data in (media | {"txt": sample["word"].encode()}).items():
                if kind in media:
                    offset = writer.tarstream.offset + tarfile.BLOCKSIZE
                    sample |= {f"{kind}_offset": offset, f"{kind}_size": len(data)}
                writer.write({"__key__": key, kind: data})
            index.append(sample | {"key": key, "shard": path.name})
    return index


def write_shards(step: Step[WriteShards]) -> None:
    # Each worker that loads torch keeps to one thread. Snakemake has set both to all of them.
    os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1")
    spec, adapter, listed = step.spec, adapter_of(step.spec), step.inputs["clip_table"]
    table = listed.json("table.json")
    rows = [Row(**row) for row in pq.read_table(listed.file("clips.parquet")).to_pylist()]
    skipped = [{"clip": clip, "cause": cause} for clip, cause in table["problems"]]
    total = len(rows) + len(skipped)
    refuse_too_many(skipped, total, spec)

    def usable(samples: Iterator[Sample]) -> Iterator[Sample]:
        for sample in samples:
            if "error" in sample:
                skipped.append({"clip": sample["id"], "cause": sample["error"]})
                refuse_too_many(skipped, total, spec)
            else:
                yield sample

    index: list[Sample] = []
    with tempfile.TemporaryDirectory(dir=step.work) as scratch:
        root = adapter.sources(rows, Path(scratch))
        cropping = Cropping(spec, table["frames"], table["samples"], Path(scratch))
        samples = usable(prepared(root, cropping, rows, step.threads))
        for number, first in enumerate(samples):
            name = f"clips-{number:04}.tar"
            some = chain([first], islice(samples, CLIPS_PER_SHARD - 1))
            written = write_shard(step.out / name, some)
            step.counts[name] = len(written)
            index += written

    raw = adapter_of(spec).raw_files()
    now = raw.fingerprint(remember=True) if raw else None
    if now != table["raw"] or spec.recordings not in (None, now):
        raise InputError(f"{adapter.raw} changed while the pipeline was running: run it again")
    step.facts |= {"raw": now, "options": adapter.raw_options()}

    flawed = [{"clip": clip["id"], "cause": flaw} for clip in index if (flaw := clip.pop("flaw"))]
    counts = len(index), len(flawed), len(skipped)
    log.info("%d clips, %d of them flawed; %d skipped (see corpus.json)", *counts)
    pq.write_table(pa.Table.from_pylist(index), step.out / "index.parquet")
    shutil.copyfile(listed.file("clips.parquet"), step.out / "clips.parquet")
    width = import_module(adapter.reader).CROP_WIDTH * spec.crop
    about = {name: getattr(adapter, name) for name in ("title", "licensed", "synthetic")}
    about |= {name: table[name] for name in ("frames", "samples", "facts")}
    about |= {"crop": {"width": width, "landmarks": spec.landmarks}}
    if len(spec.streams) == 1:
        about["streams"] = spec.streams
    step.write_json(
        "corpus.json", {"corpus": spec.corpus} | about | {"skipped": skipped, "flawed": flawed}
    )


if __name__ == "__main__":
    run(write_shards)

"""Each operation as real code on made-up clips, ready to be timed. Nothing is kept."""

import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from pipeline_steps.corpora.adapter import Extent
from pipeline_steps.corpora.cuts import Cropping
from pipeline_steps.corpora.demo import Demo, DemoOptions
from pipeline_steps.graph.plan import Plan
from pipeline_steps.graph.work import Operation, Traits, queries_in
from pipeline_steps.prepare.write_shards import prepare
from pipeline_steps.specs.train import FitToNoise, MethodSpec
from pipeline_steps.store.clips import DECODERS
from protocat.config import CONDITIONS, CROP_SIZE, SAMPLES_PER_FRAME, EncoderConfig
from protocat.data.conditions import Corrupted
from protocat.data.embedding import BATCH_CLIPS, Embeddings, Rows, encoded
from protocat.data.episodes import Sampler
from protocat.data.inputs import batch
from protocat.devices import best_device
from protocat.encoders import Encoder
from protocat.evaluation.metrics import per_episode
from protocat.evaluation.scoring import logits_of, outcome_of
from protocat.media import mesh_weights
from protocat.media.clip import to_jpeg, to_wav
from protocat.methods.base import Method, Sizes, is_pairwise
from protocat.methods.build import build
from protocat.model import Architecture
from protocat.training import Trainer
from protocat.training.metatraining import MetaTraining, Part
from protocat.training.noisy_fitting import NoisyFitting
from protocat.training.pretraining import Pretraining

POOL = 64  # distinct made-up clips, which stand for any number
LARGE_HIDDEN = 256  # beyond which a CPU would take minutes and gigabytes over a whole batch


class Probe(NamedTuple):
    run: Callable[[int], object]  # so many times `size`
    size: float = 1  # clips or queries
    most: int = 256  # times


class Repeating:
    """A table of any length over a few rows."""

    def __init__(self, read: Callable[[np.ndarray, Any], Tensor], rows: np.ndarray) -> None:
        self.source, self.rows = read, rows

    def __len__(self) -> int:
        return len(self.rows)

    def read(self, rows: np.ndarray, augment: np.ndarray | None = None) -> Tensor:
        return self.source(self.rows[rows], augment)


def stored_clips(stream: str, frames: int, count: int) -> Rows:
    """They are decoded as they are read, as from shards."""
    rng = np.random.default_rng(0)
    if stream == "video":
        coarse = rng.integers(90, 160, (frames * CROP_SIZE // 8, CROP_SIZE // 8), np.uint8)
        data = to_jpeg(cv2.resize(coarse, None, fx=8, fy=8))
    else:
        data = to_wav(rng.integers(-3000, 3000, frames * SAMPLES_PER_FRAME))

    def read(rows: np.ndarray, augment: np.ndarray | None) -> Tensor:
        return batch(stream, [DECODERS[stream](data) for _ in rows], augment)

    return Repeating(read, np.arange(count))


def sizes_of(encoders: dict[str, EncoderConfig], extent: Extent, both_depths: bool) -> Sizes:
    return Architecture(extent.base, extent.frames, encoders, "", {}, both_depths).sizes


def reads_both_depths(spec: MethodSpec) -> bool:
    return getattr(spec, "layer", None) == "both"


def head_of(operation: Operation, extent: Extent) -> Method:
    spec = operation.spec
    assert spec
    sizes = sizes_of(operation.encoders, extent, reads_both_depths(spec))
    return build(spec.path, tuple(operation.encoders), sizes, **spec.options)


class Probes:
    def __init__(self, plan: Plan, extents: dict[str, Extent], scratch: Path) -> None:
        self.plan, self.settings, self.extents, self.scratch = plan, plan.settings, extents, scratch
        self.demo = Demo(DemoOptions(words=(1, 1, 1), clips=(1, 1, 1), held_out=1), scratch / "raw")

    def traits(self, operation: Operation) -> Traits:
        with torch.device("meta"):
            head = head_of(operation, self.extents[operation.corpus])
        learns = any(parameter.requires_grad for parameter in head.parameters())
        return Traits(learns, head.follows_encoder, is_pairwise(head))

    def start(self, operation: Operation) -> Probe:
        code = f"import gc, os; gc.disable(); import {operation.variant}; os._exit(0)"
        return Probe(lambda _: subprocess.run([sys.executable, "-c", code], check=True), most=1)

    def generate(self, operation: Operation) -> Probe:
        from pipeline_steps.corpora.demo.synthetic import vocabulary, write_clip

        folder = self.scratch / "generated" / vocabulary(1)[0] / "train"
        return Probe(lambda count: list(map(write_clip, [folder / "clip.mp4"] * count)))

    def crop(self, operation: Operation) -> Probe | None:
        adapter = self.settings.adapter(operation.corpus)
        if isinstance(adapter, Demo):
            (adapter := self.demo).acquire(1)
        raw = adapter.raw_files()
        would_fetch = operation.variant == "face-alignment" or (
            operation.variant == "mesh" and not mesh_weights.present_folder()
        )
        if raw is None or raw.form != "folder" or would_fetch:  # an archive is slow to open
            return None
        table, links = adapter.clip_table(), self.scratch / operation.corpus
        sources = list(dict.fromkeys(row.source for row in table.rows))[:8]
        groups = [[row for row in table.rows if row.source == name][:8] for name in sources]
        links.mkdir()
        root = adapter.sources([row for rows in groups for row in rows], links)
        spec = next(s.spec for s in self.plan.shard_sets if s.corpus == operation.corpus)
        cut = partial(prepare, root, Cropping(spec, table.frames, table.samples))
        size = sum(map(len, groups)) / len(groups)
        return Probe(lambda count: list(map(cut, groups[:count])), size, len(groups))

    def read(self, operation: Operation) -> Probe:
        (stream,), frames = operation.encoders, self.extents[operation.corpus].frames
        clips = stored_clips(stream, frames, POOL)
        if CONDITIONS[operation.variant].stream:
            clips = Corrupted(clips, operation.variant, clips)
        return Probe(lambda count: [clips.read(np.arange(16)) for _ in range(count)], 16)

    def encoder(self, operation: Operation, wanted: int) -> tuple[Encoder, Callable, int]:
        """With a reader of its input, and a batch that a CPU gets through in seconds."""
        ((stream, config),), extent = operation.encoders.items(), self.extents[operation.corpus]
        encoder = Encoder(stream, config, extent.frames, operation.variant == "all")
        clip = stored_clips(stream, extent.frames, 1).read(np.arange(1))
        if best_device().type == "cpu" and config.hidden > LARGE_HIDDEN:
            wanted = 2
        if operation.variant == "backend":
            clip = torch.randn(1, encoder.shape.steps, encoder.shape.layers["frontend"])
        return encoder, lambda rows, augment: clip[rows * 0], wanted

    def encode(self, operation: Operation) -> Probe:
        encoder, read, size = self.encoder(operation, BATCH_CLIPS[best_device().type])

        def run(count: int) -> None:
            for _ in encoded(encoder, Repeating(read, np.arange(count * size))):
                pass

        return Probe(run, size)

    def learn(self, operation: Operation) -> Probe:
        recipe = self.settings.pretrain
        encoder, read, size = self.encoder(operation, min(recipe.batch, recipe.micro_batch))
        recipe, labels = replace(recipe, batch=size, epochs=1000), np.arange(256 * size) % 2
        clips, held_out = Repeating(read, labels), np.arange(POOL) % 4
        task = Pretraining(encoder, (clips, labels), (clips, held_out), recipe, 0)
        return Probe(partial(train_for, Trainer(task, recipe, 0)), size)

    def part(self, operation: Operation, words: int, clips: int) -> Part:
        """Clips of a word are alike, since some methods stop early where the answer is plain."""
        assert operation.spec
        extent, labels, tables = self.extents[operation.corpus], np.arange(clips) % words, {}
        for stream, config in operation.encoders.items():
            sizes = sizes_of({stream: config}, extent, reads_both_depths(operation.spec))
            shape = sizes.frames, sizes.dim + sizes.fronts.get(stream, 0)
            rng = torch.Generator().manual_seed(0)
            means = torch.randn(POOL, *shape, generator=rng) / 4
            values = means.repeat(2, 1, 1) + torch.randn(2 * POOL, *shape, generator=rng) / 4
            rows = labels % POOL + POOL * (np.arange(clips) // words % 2)
            table = Embeddings(values.half()).near(best_device())
            tables[stream] = Repeating(table.read, rows)
        return Part(labels, tables)

    def task(self, operation: Operation, clips: int) -> MetaTraining:
        """With a head that has been primed on so many clips of each base word."""
        spec = operation.spec
        assert spec
        extent, recipe = self.extents[operation.corpus], self.settings.recipe(spec.method)
        recipe = replace(recipe, validation_episodes=1, episodes=256 * recipe.batch)
        words = extent.base + max(self.settings.ways, recipe.ways)
        train = self.part(operation, extent.base, extent.base * clips)
        held_out = self.part(operation, words, words * 8)
        head = head_of(operation, extent)
        if isinstance(spec, FitToNoise):
            return NoisyFitting(head, [train], [held_out], recipe, 0)
        return MetaTraining(head, {}, train, held_out, recipe, 0)

    def primed(self, operation: Operation) -> MetaTraining:
        task = self.task(operation, 2)
        task.head.start(task.training_sets({}))
        return task.to(best_device())

    def prime(self, operation: Operation) -> Probe:
        task, base = self.task(operation, 64), self.extents[operation.corpus].base
        whole = task.training_part

        def run(count: int) -> None:
            rows = np.arange(2 * count * base)
            tables = {name: Repeating(table.read, rows) for name, table in whole.streams.items()}
            task.training_part = Part(whole.labels[rows], tables)
            task.head.start(task.training_sets({}))

        return Probe(run, 2 * base, 32)

    def train(self, operation: Operation) -> Probe:
        assert operation.spec
        task, recipe = self.primed(operation), self.settings.recipe(operation.spec.method)
        if not self.traits(operation).learns:  # only the encoders do, and they are timed apart
            return self.score(operation)
        trainer = Trainer(task, replace(recipe, epochs=1000), 0)
        return Probe(partial(train_for, trainer), queries_in(recipe.shape, recipe.batch))

    def score(self, operation: Operation) -> Probe:
        task, shape = self.primed(operation), self.plan.experiments[0].main_case.shape
        part, rng = task.validation, np.random.default_rng(0)
        sampler = Sampler(part.labels, self.extents[operation.corpus].base, shape, "test")

        def run(count: int) -> None:
            draw = sampler.draw(count, rng)
            logits = logits_of(task.head, draw, part.streams, ranking=True)
            per_episode(outcome_of(logits, draw), 0.0)

        return Probe(run, queries_in(shape, 1))


def train_for(trainer: Trainer, steps: int) -> None:
    trainer.steps = steps
    trainer.train(0)

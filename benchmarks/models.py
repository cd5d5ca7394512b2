"""Encoders, heads and training steps, on random weights and clips."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cache, cached_property

import numpy as np
import torch

from benchmarks import plain
from benchmarks.measure import Row, Size, seconds, timed
from protocat.config import EpisodeShape
from protocat.data.embedding import BATCH_CLIPS, Embeddings, encoded
from protocat.data.episodes import Sampler
from protocat.data.inputs import scaled
from protocat.devices import best_device, mixed_precision
from protocat.encoders import Encoder
from protocat.evaluation.scoring import as_batch, logits_of
from protocat.methods import METHODS
from protocat.methods.base import Method, cross_entropy
from protocat.methods.build import build
from protocat.training import Trainer
from protocat.training.metatraining import MetaTraining, Part

BOTH = ("audio", "video")
EPISODES = 10_000
DEVICE = best_device()


def usual_precision() -> AbstractContextManager:
    """The baselines', which is autocast on a GPU and float32 on a CPU."""
    return mixed_precision(DEVICE) if DEVICE.type == "cuda" else nullcontext()


class Bench:
    def __init__(self, size: Size) -> None:
        self.size, sizes = size, size.sizes
        self.on_gpu = DEVICE.type == "cuda"
        self.labels = np.repeat(np.arange(sizes.base + 5), 16)
        self.tables = {s: self.embeddings(sizes.dim) for s in BOTH}
        self.steps = 40 if self.on_gpu else 1  # in an epoch; a GPU's batches are loaded ahead
        self.shape = EpisodeShape(5, 1, size.settings.queries)
        self.encoders = {s: Encoder(s, size.settings.encoder(s), sizes.frames) for s in BOTH}
        self.episode = cache(self.time_episode)

    def embeddings(self, dim: int) -> Embeddings:
        """Words as clusters, since iterative solvers take longer on those than on noise."""
        shape = (self.size.sizes.frames, dim)
        centres = torch.randn(self.labels.max() + 1, *shape) + torch.randn(shape)
        values = torch.randn(len(self.labels), *shape).add_(centres[self.labels]).mul_(0.2)
        return Embeddings(values.half()).near(DEVICE)

    @cached_property
    def both_depths(self) -> dict[str, Embeddings]:
        """Made on demand, so that they do not count towards other methods' peak memory."""
        sizes = self.size.sizes
        return {s: self.embeddings(sizes.fronts[s] + sizes.dim) for s in BOTH}

    def tables_of(self, name: str) -> dict[str, Embeddings]:
        return self.both_depths if METHODS[name].both_depths else self.tables

    def clips(self, count: int) -> dict[str, Embeddings]:
        video = torch.randint(256, (count, self.size.sizes.frames, 88, 88), dtype=torch.uint8)
        audio = torch.randint(-9999, 9999, (count, self.size.samples), dtype=torch.int16)
        return {"audio": Embeddings(audio), "video": Embeddings(video)}

    def method(self, name: str) -> Method:
        method = build(METHODS[name].path, BOTH, self.size.sizes, **METHODS[name].options)
        means = self.tables["audio"].values[: 16 * self.size.sizes.base : 16].cpu()
        for key, tensor in method.state_dict().items():
            if "base" in key.split(".") and tensor.shape == means.shape:
                tensor.copy_(means)
        return method.to(DEVICE)

    def draw(self, count: int):
        return Sampler(self.labels, self.size.sizes.base, self.shape, "test").draw(
            count, np.random.default_rng(0)
        )

    def time_episode(self, name: str) -> tuple[float, float | None]:
        """Through the evaluator, less what it does once for all episodes."""
        method = self.method(name).eval()
        with torch.no_grad():
            prepared = method.prepare()
        method.prepare = lambda: prepared
        count = 100 if self.on_gpu or self.size.name != "paper" else 2
        draw, tables = self.draw(count), self.tables_of(name)
        total, peak = timed(lambda: logits_of(method, draw, tables, ranking=True))
        return total / count, peak

    @torch.no_grad()
    def time_plain_episode(self, name: str) -> float:
        method, draw = self.method(name).eval(), self.draw(1)
        parts = (
            {s: self.tables[s].read(rows[0]).float() for s in BOTH}
            for rows in (draw.support, draw.query)
        )
        episode = as_batch(draw, *parts, "test")
        return seconds(lambda: plain.head(method, episode))

    def time_encoding(self) -> tuple[float, float, float | None]:
        count = 8192 if self.on_gpu else 96 if self.size.name == "paper" else 256
        clips, batch = self.clips(count), BATCH_CLIPS[DEVICE.type]
        ours, peak = timed(lambda: [list(encoded(self.encoders[s], clips[s])) for s in BOTH])
        eager = {s: plain.PlainEncoder(self.encoders[s]).eval().to(DEVICE) for s in BOTH}
        with torch.no_grad(), usual_precision():
            theirs = seconds(
                lambda: [
                    eager[s](scaled(x.to(DEVICE)))
                    for s in BOTH
                    for x in clips[s].values.split(batch)
                ]
            )
        return ours / count, theirs / count, peak

    def task(self, name: str, whole: bool = False) -> MetaTraining:
        tables = self.clips(len(self.labels)) if whole else self.tables_of(name)
        train = Part(self.labels[: 16 * self.size.sizes.base], tables)
        recipe = replace(self.size.settings.meta, episodes=self.steps, validation_episodes=1)
        method = self.method(name)
        validation = Part(self.labels, tables)
        task = MetaTraining(method, self.encoders if whole else {}, train, validation, recipe, 0)
        if method.role == "test":
            task.sampler, task.training_part = (
                Sampler(self.labels, self.size.sizes.base, recipe.shape, "test"),
                validation,
            )
        return task

    def time_step(self, task: MetaTraining) -> tuple[float, float | None]:
        trainer = Trainer(task, self.size.settings.meta, 0)
        epoch, peak = timed(lambda: trainer.train(0))
        return epoch / self.steps, peak

    def time_plain_step(self, whole: bool = False) -> float:
        task = self.task("protocat", whole).to(DEVICE).train()
        eager = torch.nn.ModuleDict({s: plain.PlainEncoder(e) for s, e in task.encoders.items()})
        optimiser = torch.optim.Adam([*task.head.parameters(), *eager.parameters()])

        draw, clips = task.load(0, np.zeros(1, int))  # as if workers had loaded it ahead

        def step() -> None:
            with usual_precision():
                values = {s: scaled(x.to(DEVICE)) for s, x in clips.items()}
                values = {s: eager[s](x) if whole else x for s, x in values.items()}
                ways = draw.support.shape[1]
                episode = as_batch(
                    draw,
                    *(
                        {s: x[part].float() for s, x in values.items()}
                        for part in (slice(ways), slice(ways, None))
                    ),
                    "generalised",
                )
                loss = cross_entropy(
                    plain.head(task.head, episode)[None],
                    torch.as_tensor(draw.targets, device=DEVICE),
                )
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()

        return seconds(step)


def models(size: Size) -> Iterator[Row]:
    bench = Bench(size)
    encoding, plain_encoding, peak = bench.time_encoding()
    yield Row("encode a clip", size.name, 1e3 * encoding, 1e3 * plain_encoding, "ms", peak)
    # Ours first, since the baselines leave gigabytes with the allocator.
    names = ("protocat", "protocat-released", "protocat-plus", "protocat-plus-released")
    ours = {name: bench.episode(name) for name in names}
    step, step_peak = bench.time_step(bench.task("protocat"))
    theirs = {name: bench.time_plain_episode(name) for name in names}
    for name, (episode, peak) in ours.items():
        yield Row(
            f"head in an episode: {name}", size.name, 1e3 * episode, 1e3 * theirs[name], "ms", peak
        )
    if size.name == "paper":
        square = torch.randn(2714, 2714, device=DEVICE)
        limit = seconds(lambda: square @ square)
        for name in names[:2]:
            yield Row(
                f"head against a 40 GFLOP matmul: {name}",
                size.name,
                1e3 * ours[name][0],
                1e3 * limit,
                "ms",
            )
    episode, peak = ours["protocat-released"]
    clips = 5 + 10 * bench.shape.queries
    total = size.test_clips * encoding + EPISODES * episode
    plain_total = EPISODES * (clips * plain_encoding + theirs["protocat-released"])
    yield Row(
        "10,000 episodes with encoding (extrapolated)", size.name, total, plain_total, "s", peak
    )
    plain_step = (5 + 10 * size.settings.meta.queries) * plain_encoding + bench.time_plain_step()
    yield Row(
        "meta-training step, frozen encoders",
        size.name,
        1e3 * step,
        1e3 * plain_step,
        "ms",
        step_peak,
    )
    if bench.on_gpu:
        whole, peak = bench.time_step(bench.task("protocat", whole=True))
        yield Row(
            "meta-training step, everything trained",
            size.name,
            1e3 * whole,
            1e3 * bench.time_plain_step(True),
            "ms",
            peak,
        )


def methods(size: Size) -> Iterator[Row]:
    """Every method's episode and step, with `protocat` as the baseline."""
    bench = Bench(size)
    episode, step = bench.episode("protocat")[0], bench.time_step(bench.task("protocat"))[0]
    for name in METHODS:
        if METHODS[name].backend or name == "protocat":
            continue
        ours, peak = bench.episode(name)
        yield Row(
            f"episode against protocat: {name}", size.name, 1e3 * ours, 1e3 * episode, "ms", peak
        )
        task = bench.task(name)
        if any(parameter.requires_grad for parameter in task.parameters()):
            ours, peak = bench.time_step(task)
            yield Row(
                f"step against protocat: {name}", size.name, 1e3 * ours, 1e3 * step, "ms", peak
            )

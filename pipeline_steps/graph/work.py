"""A job's work, as counts of a few operations. The doctor times them, and a run weighs by them."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, TypeVar

from pipeline_steps.corpora import CORPORA
from pipeline_steps.corpora.adapter import Extent
from pipeline_steps.graph.jobs import Job
from pipeline_steps.memory import MOST_KEPT_BYTES
from pipeline_steps.specs.evaluate import Evaluate
from pipeline_steps.specs.prepare import Acquire, Check, CorpusSpec, WriteShards
from pipeline_steps.specs.train import (
    Distil,
    Embed,
    EncoderSpec,
    FitToNoise,
    Metatrain,
    MethodSpec,
    Pretrain,
)
from protocat.config import (
    CONDITIONS,
    CROP_SIZE,
    INPUT_SIZE,
    SAMPLES_PER_FRAME,
    STREAMS,
    EncoderConfig,
    EpisodeShape,
    Trainable,
)

VALIDATION_CLIPS = 2000  # in each epoch of pre-training
NOVEL_SHARE = 0.25  # of the test clips, roughly
# The frames that distillation trains on, as a multiple of the root of those that it has.
DISTILLED, MOST_DISTILLED = 3800, 180_000
ENCODER_ROLES = ("encoder/audio", "encoder/video")
Answer = TypeVar("Answer")
Kind = Literal["start", "generate", "crop", "read", "encode", "learn", "prime", "train", "score"]


@dataclass(frozen=True)
class Operation:
    """Starting a process; or something done to each clip; or, to `train` and `score`, each query.

    An encoder can `encode` and `learn`. To `prime` a head is to show it the training clips.
    """

    kind: Kind
    variant: str = ""  # a condition to read in, the part of an encoder, or the module to start
    corpus: str = ""
    encoders: dict[str, EncoderConfig] = field(default_factory=dict)  # by stream
    spec: MethodSpec | None = None

    def __hash__(self) -> int:
        return hash((self.kind, self.variant, self.corpus, *self.encoders))


class Work(NamedTuple):
    operation: Operation
    size: float = 1  # clips or queries in a call
    calls: float = 1


class Traits(NamedTuple):
    """What only a method's class knows, and so needs torch."""

    learns: bool = True
    follows_encoder: bool = False
    pairwise: bool = False


def or_else(answer: Callable[[], Answer], otherwise: Answer) -> Answer:
    """An estimate must stop nothing, whatever a plug-in or a damaged file does to it."""
    try:
        return answer()
    except Exception:
        return otherwise


def corpus_of(job: Job) -> str | None:
    return name if (name := job.name.split("/")[-2]) in CORPORA else None


def encoders_of(trained: Job, modality: str) -> dict[str, EncoderConfig]:
    runs = (trained.inputs[role].spec for role in ENCODER_ROLES if role in trained.inputs)
    given = {run.stream: run.encoder for run in runs if isinstance(run, EncoderSpec)}
    given |= getattr(trained.spec, "encoders", None) or {}
    return {stream: given[stream] for stream in STREAMS[modality]}


def queries_in(shape: EpisodeShape, episodes: int) -> int:
    return 2 * shape.ways * shape.queries * episodes


def start_of(job: Job, is_forked: bool = False) -> Work:
    needs_no_torch = isinstance(job.spec, CorpusSpec | Check)
    if is_forked or (needs_no_torch and not isinstance(job.spec, WriteShards)):
        return Work(Operation("start", "pipeline_steps.prepare.split"))
    # The first optimiser loads torch's compiler.
    compiler = ", torch._dynamo" if job.spec.trains else ""
    return Work(Operation("start", f"pipeline_steps.evaluate.evaluate{compiler}"))


@dataclass
class Counter:
    corpus: str
    extent: Extent
    traits: Callable[[Operation], Traits] = lambda head: Traits()

    def work(self, job: Job) -> Iterator[Work]:
        """A kind of job that is not known here counts for no more than its start."""
        extent = self.extent
        layers = "backend" if "embeddings" in job.inputs else "all"  # of an encoder's own jobs
        match spec := job.spec:
            case Acquire() if CORPORA[self.corpus].synthetic:
                yield Work(Operation("generate", corpus=self.corpus), extent.clips)
            case WriteShards():
                yield Work(Operation("crop", spec.landmarks or "", self.corpus), extent.clips)
            case Pretrain(recipe=recipe):
                yield from self.epochs("learn", spec, extent.train, recipe.epochs, layers)
                held_out = min(extent.val, VALIDATION_CLIPS)
                yield from self.epochs("encode", spec, held_out, recipe.epochs, layers)
            case Distil():
                seen = DISTILLED * math.sqrt(min(extent.train * extent.frames, MOST_DISTILLED))
                epochs = seen / (extent.train * extent.frames)
                yield from self.epochs("learn", spec, extent.train, epochs, layers)
            case Embed() if isinstance(source := job.inputs["encoder"].spec, EncoderSpec):
                clips = sum(getattr(extent, part) for part in spec.parts)
                for name in spec.conditions:
                    yield from self.through(
                        "encode", {spec.stream: source.encoder}, clips, name, layers
                    )
            case Metatrain() | FitToNoise():
                for modality in spec.modalities:
                    yield from self.training(spec, encoders_of(job, modality))
            case Evaluate() if trained := job.inputs.get("trained"):
                method = trained.spec
                assert isinstance(method, MethodSpec)
                for modality in method.modalities:
                    yield from self.scoring(spec, method, encoders_of(trained, modality))

    def epochs(
        self, kind: Kind, spec: EncoderSpec, clips: int, epochs: float, part: str
    ) -> Iterator[Work]:
        """Clips that are few enough to be kept in memory are read only once."""
        frame = CROP_SIZE**2 if spec.stream == "video" else 2 * SAMPLES_PER_FRAME
        is_kept = clips * self.extent.frames * frame <= MOST_KEPT_BYTES
        for work in self.through(kind, {spec.stream: spec.encoder}, clips, part=part):
            once = is_kept and work.operation.kind == "read"
            yield work._replace(size=clips * (min(epochs, 1) if once else epochs))

    def through(
        self,
        kind: Kind,
        encoders: dict[str, EncoderConfig],
        clips: float,
        condition: str = "clean",
        part: str = "all",
    ) -> Iterator[Work]:
        """Clips through the `part` of each encoder that is not frozen."""
        for stream, config in encoders.items():
            if part != "head":
                yield Work(Operation(kind, part, self.corpus, {stream: config}), clips)
            if part == "all":
                yield Work(Operation("read", condition, self.corpus, {stream: config}), clips)

    def unfrozen(
        self,
        kind: Kind,
        encoders: dict[str, EncoderConfig],
        clips: float,
        wanted: Trainable,
        condition: str = "clean",
    ) -> Iterator[Work]:
        for stream, config in encoders.items():
            part = config.trained_part(wanted)
            yield from self.through(kind, {stream: config}, clips, condition, part)

    def training(
        self, spec: Metatrain | FitToNoise, encoders: dict[str, EncoderConfig]
    ) -> Iterator[Work]:
        head = Operation("prime", "", self.corpus, encoders, spec)
        recipe, part, traits = spec.recipe, spec.trainable, self.traits(head)
        learns = traits.learns or part != "head"
        trials = getattr(spec, "tuning", 0) * learns
        epochs = (recipe.epochs + trials * max(recipe.epochs // 4, 1)) * learns
        primings = 1 + (epochs if traits.follows_encoder and part != "head" else 0)
        yield Work(head, self.extent.train, primings)
        queries = queries_in(recipe.shape, recipe.episodes)
        yield Work(replace(head, kind="train"), queries, epochs)
        validation = queries_in(recipe.shape, recipe.validation_episodes)
        yield Work(replace(head, kind="score"), validation, epochs)
        # A method that follows its encoder trains on no base queries.
        clips = queries / (2 if traits.follows_encoder else 1)
        clips += recipe.episodes * recipe.ways * recipe.shots
        yield from self.unfrozen("learn", encoders, clips * epochs, part)
        clips = self.extent.train * primings + self.extent.val * epochs
        yield from self.unfrozen("encode", encoders, clips, part)

    def scoring(
        self, spec: Evaluate, method: MethodSpec, encoders: dict[str, EncoderConfig]
    ) -> Iterator[Work]:
        head, part = Operation("score", "", self.corpus, encoders, method), method.trainable
        yield from self.unfrozen("encode", encoders, self.extent.val + self.extent.test, part)
        for shape in {case.shape for case in spec.cases}:
            yield Work(head, queries_in(shape, spec.calibration_episodes))
        for case in spec.cases:
            stream = CONDITIONS[case.condition].stream
            if stream is None or stream in encoders:
                yield Work(head, self.scored(head, case.shape, case.episodes))
            if stream in encoders:
                touched = {stream: encoders[stream]}
                yield from self.unfrozen("encode", touched, self.extent.test, part, case.condition)

    def scored(self, head: Operation, shape: EpisodeShape, episodes: int) -> float:
        """As queries in episodes. A pairwise method meets each query and support only once."""
        queries = queries_in(shape, episodes)
        if shape.shots == 1 and self.traits(replace(head, kind="prime")).pairwise:
            return min(queries, NOVEL_SHARE * self.extent.test**2 / shape.ways)
        return queries


def encoder_flops(stream: str, config: EncoderConfig, frames: int, part: str) -> float:
    """Roughly, for one clip. Each stage of the ResNet halves every side."""
    sides, length = (2, INPUT_SIZE / 4 / config.downscale) if stream == "video" else (1, 160)
    if config.stem == "logmel":
        length = 4
    front = sum(
        4 * config.blocks * width**2 * (3 * max(length / 2**stage, 1)) ** sides
        for stage, width in enumerate(config.widths)
    )
    back = 40 * config.layers * config.hidden**2
    return frames * (back + front * (part == "all"))


def nominal_seconds(work: Work, extent: Extent) -> float:
    """On one core, from sizes alone. Only good for comparing one piece of work with another."""
    operation, frames = work.operation, extent.frames
    flops = sum(
        encoder_flops(s, c, frames, operation.variant) for s, c in operation.encoders.items()
    )
    values = sum(frames * 2 * config.hidden for config in operation.encoders.values())
    by_kind = {
        "start": 0.5 if "prepare" in operation.variant else 2.5,
        "generate": frames * 1e-3,
        "crop": frames * {"": 2e-4, "opencv": 8e-4, "mesh": 3e-3}.get(operation.variant, 0.1),
        "read": frames * 1e-5,
        "encode": flops / 50e9 + frames * 1e-5,
        "learn": 3 * flops / 50e9 + frames * 3e-5,
        "prime": values * 5e-9,
        "train": values * math.log2(extent.base + 1) * 5e-9,
        "score": values * math.log2(extent.base + 1) * 1e-9,
    }
    return work.calls * work.size * by_kind[operation.kind]

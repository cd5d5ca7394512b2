"""Shards, episodes and scores from Python. docs/python.md shows how to use them."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
import webdataset
from torch import Tensor, nn
from webdataset.tariterators import group_by_keys, tar_file_expander

from pipeline_steps import params
from pipeline_steps.corpora.tables import PARTS
from pipeline_steps.fields import suggestion
from pipeline_steps.graph.jobs import Job
from pipeline_steps.graph.plan import Plan
from pipeline_steps.plugins import method_names
from pipeline_steps.prepare.check import shortfall
from pipeline_steps.store.clips import DECODERS, clips_of
from pipeline_steps.store.features import Features
from pipeline_steps.store.hashing import digest
from pipeline_steps.store.manifest import Result
from pipeline_steps.store.shards import STREAM_KINDS, ShardSet
from pipeline_steps.store.split import Split
from pipeline_steps.store.starting_model import SEEN
from protocat.config import STREAMS
from protocat.data.embedding import Embeddings, Rows, encoded
from protocat.data.episodes import Draw
from protocat.data.inputs import scaled
from protocat.errors import InputError
from protocat.evaluation.scoring import logits_of, outcome_of
from protocat.methods.base import Method, Sizes, TrainingSet
from protocat.methods.build import build
from protocat.recognition.bundle import Bundle

Encoder = nn.Module | Callable[[Tensor], Tensor]


class Shards:
    """The shard set in a folder, wherever that is."""

    def __init__(self, folder: str | PathLike[str]) -> None:
        self.stored = ShardSet(Result(Path(folder)))
        self.about = self.stored.about

    def stream(self, keys: Collection[str] | None = None) -> webdataset.DataPipeline:
        """Every clip, or those with these keys, in the order of the shards."""
        table = self.stored.index.read(["key", "id", "word", "speaker", "shard"]).to_pylist()
        clips = {clip["key"]: clip for clip in table if keys is None or clip["key"] in keys}
        names = sorted({clip.pop("shard") for clip in clips.values()})
        paths = [self.stored.result.file(name).absolute() for name in names]

        def opened(paths: Iterable[Path]) -> Iterator[dict[str, Any]]:
            """Here, as webdataset would read a path with odd characters as a URL or a pattern."""
            for path in paths:
                with path.open("rb") as file:
                    yield {"url": str(path), "stream": file}

        def decoded(sample: dict[str, Any]) -> dict[str, Any]:
            media = {s: DECODERS[s](sample[STREAM_KINDS[s]]).copy() for s in self.about["streams"]}
            return clips[sample["__key__"]] | media

        return webdataset.DataPipeline(
            paths.__iter__,
            webdataset.split_by_worker,
            opened,
            tar_file_expander,
            group_by_keys,
            webdataset.select(lambda sample: sample["__key__"] in clips),
            webdataset.map(decoded),
        )


@dataclass(frozen=True)
class Episodes:
    part: str
    draw: Draw  # whose rows are places in `Corpus.clips(part)`


@dataclass(frozen=True)
class Scorer:
    """A method, with what gives it the embeddings of each stream in a part."""

    method: Method
    tables: Callable[[str], Mapping[str, Rows]]

    def logits(self, episodes: Episodes) -> Tensor:
        """[episodes, queries, base words and then the episode's new words]."""
        return logits_of(self.method, episodes.draw, self.tables(episodes.part))

    def score(self, episodes: Episodes) -> dict[str, float]:
        """Base and novel accuracy and their harmonic mean, in percent."""
        return outcome_of(self.logits(episodes), episodes.draw).means()


class OwnEncoder(nn.Module):
    """A user's module or function, which is given scaled clips."""

    def __init__(self, encode: Encoder) -> None:
        super().__init__()
        self.encode = encode

    def forward(self, clips: Tensor) -> Tensor:
        """[clips, frames, width]. A vector for each clip counts as one frame."""
        with torch.autocast("cpu", enabled=False):  # it may not expect bfloat16
            values = self.encode(scaled(clips))
        return values if values.dim() == 3 else values[:, None]


def embedded(encoder: nn.Module, clips: Rows) -> Embeddings:
    return Embeddings(torch.cat([batch.cpu() for batch in encoded(encoder, clips)]))


def finished(job: Job, target: str) -> Result:
    if job.manifest is None:
        raise InputError(
            f"{job.folder}: is not made yet. With the same settings, run: "
            f"snakemake --cores all {target}"
        )
    return Result(job.folder)


class Corpus:
    """The first corpus of this working folder's settings, over which the arguments go."""

    def __init__(self, **settings: Any) -> None:
        plan = Plan(params.load(settings))
        plan.check_raw_data()
        self.settings, self.experiment = plan.settings, plan.experiments[0]
        target = self.experiment.split.outputs[0]
        jobs = {"split": self.experiment.split, "shards": self.experiment.shards}
        self.split = Split({role: finished(job, target) for role, job in jobs.items()})
        self.shards = Shards(self.experiment.shards.folder)
        self.words, self.base = self.split.words, self.split.base

    def clips(self, part: str) -> list[dict[str, Any]]:
        """The `id`, `word` and `speaker` of each clip in "train", "val" or "test"."""
        table = self.split.shards.index.read(["id", "word", "speaker"])
        return table.take(self.split.rows(known(part))).to_pylist()

    def stream(self, part: str) -> webdataset.DataPipeline:
        return self.shards.stream(set(self.split.column(known(part), "key")))

    def episodes(self, count: int = 1, part: str = "test", **shape: Any) -> Episodes:
        """With the settings' `ways`, `shots` and `queries`, they are the first of Table 1's."""
        wanted = replace(self.experiment.main_case.shape, **shape)
        if known(part) == "train":
            raise InputError('the train part has no new words: draw from "val" or "test"')
        if cause := shortfall(self.split, part, wanted, self.settings.fewest_queries):
            raise InputError(cause)
        sampler = self.split.sampler(part, wanted)
        rng = np.random.default_rng([self.settings.seed, part == "test", 5])
        return Episodes(part, sampler.draw(count, rng))

    def scorer(self, method: Method, encoders: Mapping[str, nn.Module]) -> Scorer:
        return Scorer(method, cache(partial(self.embed, encoders)))

    def embed(self, encoders: Mapping[str, nn.Module], part: str) -> dict[str, Embeddings]:
        for stream in encoders.keys() - set(self.shards.about["streams"]):
            raise InputError(f"{self.experiment.corpus} has no {stream}")
        return {
            s: embedded(encoder, clips_of(self.split, part, s)) for s, encoder in encoders.items()
        }

    def untrained(self, method: str, **encoders: Encoder) -> Scorer:
        """A method as it starts, on the output of your own `audio` or `video` encoder, or both."""
        if method not in (names := method_names()):
            raise InputError(f"unknown method {method!r}: {suggestion(method, names)}")
        if not encoders:
            raise InputError("give an encoder as `audio`, as `video`, or as both")
        modules = {stream: OwnEncoder(encoders[stream]) for stream in sorted(encoders)}
        tables, labels = self.embed(modules, "train"), torch.from_numpy(self.split.labels("train"))
        shapes = {s: (t.values.shape[1], t.values.shape[2]) for s, t in tables.items()}
        sizes = Sizes(self.base, *next(iter(shapes.values())), by_stream=shapes)
        entry = self.experiment.entry(method)
        head = build(entry.path, tuple(modules), sizes, **entry.options)
        head.start(
            {
                stream: TrainingSet(partial(iter, [table.values]), labels)
                for stream, table in tables.items()
            }
        )
        return self.scorer(head, modules)

    def trained(self, method: str, modality: str | None = None) -> Scorer:
        """The run that the pipeline has trained under these settings."""
        modality = modality or self.settings.main_modality
        if method not in self.settings.methods or modality not in self.settings.modalities:
            raise InputError(f"these settings train no {method} on {modality}")
        job = self.experiment.trained(method)
        kept = {role: source for role, source in job.inputs.items() if source.is_stored}
        inputs = {
            role: finished(source, "runs") for role, source in (kept | {"trained": job}).items()
        }
        # With its encoders, since a run that was pulled comes without its embeddings.
        features = Features(inputs)
        model = features.untrained(modality, features.temperature(modality), whole=True)
        model.load(model.state_dict(), features.trained(modality).state_dict())
        return self.scorer(model.head, {s: model.embedder(s) for s in STREAMS[modality]})

    def model(self, folder: str | PathLike[str], modality: str | None = None) -> Scorer:
        """An exported model of this corpus and split."""
        bundle = Bundle(Path(folder))
        modality = modality or list(bundle.card["heads"])[-1]
        if modality not in bundle.card["heads"]:
            raise InputError(f"{folder}: has no head for {modality}")
        if bundle.card.get("seen") != digest(self.split.result.json(SEEN)):
            raise InputError(
                f"{folder}: was trained on another corpus or split, so these clips may not be new "
                "to it. The setting `score_model` scores such a model."
            )
        loaded = bundle.model(modality)
        return self.scorer(loaded.method, loaded.encoders)


def known(part: str) -> str:
    if part not in PARTS:
        raise InputError(f"unknown part {part!r}: {suggestion(part, PARTS)}")
    return part

"""Pre-train one encoder on the base words. A frozen one only takes its statistics from them."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pipeline_steps.specs.train import Pretrain
from pipeline_steps.step import Step, run
from pipeline_steps.store.clips import ShardClips, clips_of
from pipeline_steps.store.encoders import ENCODER
from pipeline_steps.store.split import Split
from pipeline_steps.train.fitting import fit, ranks
from protocat.data.embedding import Rows
from protocat.encoders import Encoder
from protocat.encoders.base import Frontend
from protocat.errors import InputError
from protocat.files import checksum
from protocat.training.pretraining import Pretraining
from protocat.weights import Weights, read_weights, save_weights

SAMPLE_CLIPS, SAMPLE_BATCH = 2000, 32


def starting_weights(spec: Pretrain, part: str) -> Weights:
    assert spec.start and spec.start_from
    path = spec.start_from / f"{spec.start.modality}.safetensors"
    if checksum(path) != spec.start.sha256:
        raise InputError(f"{path}: damaged; copy the bundle again")
    return read_weights(path, f"encoders.{spec.stream}.{part}")


def sample_of(clips: Rows) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(len(clips))[:SAMPLE_CLIPS])


@torch.no_grad()
def take_statistics(frontend: Frontend, clips: Rows, labels: np.ndarray) -> None:
    rows = sample_of(clips)

    def batches() -> Iterator[Tensor]:
        for some in np.split(rows, range(SAMPLE_BATCH, len(rows), SAMPLE_BATCH)):
            yield frontend.scale(clips.read(some))

    frontend.eval().start(batches, torch.from_numpy(labels[rows]))


def train(step: Step, encoder: Encoder, inputs_of: Callable[[str], Rows]) -> None:
    split, spec = Split(step.inputs), step.spec
    training, validation = ((inputs_of(part), split.labels(part)) for part in ("train", "val"))
    task = Pretraining(encoder, training, validation, spec.recipe, spec.seed)
    with ranks():
        curves = fit(step, spec.stream, task, spec.recipe) if spec.recipe.epochs else []
    step.write_json("curves.json", {spec.stream: curves})
    # A classifier that has had no epoch is no start for the methods that read it.
    save_weights(task if curves else torch.nn.ModuleDict({"encoders": encoder}), step.out / ENCODER)


def pretrain(step: Step[Pretrain]) -> None:
    split, spec = Split(step.inputs), step.spec
    torch.manual_seed(spec.seed)
    encoder = Encoder(spec.stream, spec.encoder, split.frames)
    frontend: Any = encoder.frontend
    if spec.start:
        frontend.load_state_dict(starting_weights(spec, "frontend."))
        if spec.encoder.has_backend:
            encoder.backend.load_state_dict(starting_weights(spec, "backend."))
    else:
        if spec.encoder.hub:
            frontend.load(spec.weights)
        take_statistics(frontend, clips_of(split, "train", spec.stream), split.labels("train"))
    train(step, encoder, lambda part: ShardClips(split.shards, split.rows(part), spec.stream, True))


if __name__ == "__main__":
    run(pretrain)

"""Pre-train one encoder on the base words."""

import torch

from pipeline_steps.specs.train import Pretrain
from pipeline_steps.step import Step, run
from pipeline_steps.store.clips import clips_of
from pipeline_steps.store.encoders import ENCODER
from pipeline_steps.store.split import Split
from pipeline_steps.train.fitting import fit, ranks
from protocat.encoders import Encoder
from protocat.errors import InputError
from protocat.files import checksum
from protocat.training.pretraining import Pretraining
from protocat.weights import read_weights, save_weights


def pretrain(step: Step[Pretrain]) -> None:
    split, spec = Split(step.inputs), step.spec
    torch.manual_seed(spec.seed)
    encoder = Encoder(spec.stream, spec.encoder, split.frames)
    if spec.start and spec.start_from:
        path = spec.start_from / f"{spec.start.modality}.safetensors"
        if checksum(path) != spec.start.sha256:
            raise InputError(f"{path}: damaged; copy the bundle again")
        encoder.load_state_dict(read_weights(path, f"encoders.{spec.stream}."))
    train, validation = (
        (clips_of(split, part, spec.stream), split.labels(part)) for part in ("train", "val")
    )
    task = Pretraining(encoder, train, validation, spec.recipe, spec.seed)
    with ranks():
        curves = fit(step, spec.stream, task, spec.recipe)
    step.write_json("curves.json", {spec.stream: curves})
    # A classifier that has had no epoch is no start for the methods that read it.
    save_weights(task if curves else torch.nn.ModuleDict({"encoders": encoder}), step.out / ENCODER)


if __name__ == "__main__":
    run(pretrain)

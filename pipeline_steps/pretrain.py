"""Pre-train one encoder on the base words."""

from pathlib import Path

import torch

from pipeline_steps.corpus import Corpus
from pipeline_steps.learning import ENCODER, fit, ranks
from pipeline_steps.shard_reader import ShardClips
from pipeline_steps.step import Step, run
from protocat.config import EncoderConfig, PretrainingRecipe
from protocat.encoders import Encoder
from protocat.errors import InputError
from protocat.files import checksum
from protocat.training.pretraining import Pretraining
from protocat.weights import load_weights, save_weights


def pretrain(step: Step) -> None:
    corpus, settings = Corpus(step.inputs["shards"]), step.settings
    stream = settings["stream"]
    torch.manual_seed(settings["seed"])
    encoder = Encoder(stream, EncoderConfig(**settings["encoder"]), corpus.frames)
    if start := settings.get("start"):
        path = Path(step.local["start_from"], f"{start['modality']}.safetensors")
        if checksum(path) != start["sha256"]:
            raise InputError(f"{path}: damaged; copy the bundle again")
        load_weights(encoder, path, f"encoders.{stream}.")
    train, validation = (
        (ShardClips(corpus, part, stream), corpus.labels(part)) for part in ("train", "val")
    )
    recipe = PretrainingRecipe(**settings["recipe"])
    task = Pretraining(encoder, train, validation, recipe, settings["seed"])
    with ranks():
        curves = fit(step, stream, task, recipe)
    step.write_json("curves.json", {stream: curves})
    save_weights(task if curves else torch.nn.ModuleDict({"encoders": encoder}), step.out / ENCODER)


if __name__ == "__main__":
    run(pretrain)

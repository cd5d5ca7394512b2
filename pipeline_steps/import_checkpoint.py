"""Turn one of the authors' checkpoints into a run, in place of training it."""

from pathlib import Path

from torch import nn

from pipeline_steps.features import Features
from pipeline_steps.learning import ENCODER
from pipeline_steps.step import Step, run
from protocat.author_checkpoints import Checkpoint
from protocat.config import EncoderConfig
from protocat.encoders import Encoder
from protocat.weights import save_weights


def import_checkpoint(step: Step) -> None:
    checkpoint, settings = Checkpoint(Path(step.local["checkpoint"])), step.settings
    features = Features(step.inputs, settings)
    step.write_json("curves.json", {})
    if stream := settings.get("stream"):
        encoder = Encoder(stream, EncoderConfig(**settings["encoder"]), features.corpus.frames)
        checkpoint.load_encoder(encoder, stream)
        save_weights(nn.ModuleDict({"encoders": encoder}), step.out / ENCODER)
        return
    # With one modality, a model is its own intra-modal set.
    for modality in settings["modalities"]:
        method, encoders = features.method(modality), features.unfrozen(modality)
        checkpoint.load_head(method)
        for stream, module in encoders.items():
            checkpoint.load_encoder(module, stream)
        model = nn.ModuleDict({"head": method, "encoders": encoders})
        save_weights(model, step.out / f"{modality}.safetensors")
    step.write_json("tuning.json", {name: {"temperature": 1.0} for name in settings["modalities"]})


if __name__ == "__main__":
    run(import_checkpoint)

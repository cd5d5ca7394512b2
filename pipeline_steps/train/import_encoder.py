"""Take an encoder from one of the authors' checkpoints, in place of pre-training it."""

from torch import nn

from pipeline_steps.specs import ImportEncoder
from pipeline_steps.step import Step, run
from pipeline_steps.store.encoders import ENCODER
from pipeline_steps.store.split import Split
from protocat.author_checkpoints import Checkpoint
from protocat.encoders import Encoder
from protocat.weights import save_weights


def import_encoder(step: Step[ImportEncoder]) -> None:
    spec, split = step.spec, Split(step.inputs)
    assert spec.file
    encoder = Encoder(spec.stream, spec.encoder, split.frames)
    Checkpoint(spec.file).load_encoder(encoder, spec.stream)
    save_weights(nn.ModuleDict({"encoders": encoder}), step.out / ENCODER)
    step.write_json("curves.json", {})


if __name__ == "__main__":
    run(import_encoder)

"""Take an encoder from one of the authors' checkpoints, in place of pre-training it."""

from pipeline_steps.specs.train import ImportEncoder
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
    base = split.base if split.about["published"] else None
    save_weights(Checkpoint(spec.file).pretrained(encoder, spec.stream, base), step.out / ENCODER)
    step.write_json("curves.json", {})


if __name__ == "__main__":
    run(import_encoder)

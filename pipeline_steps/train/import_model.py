"""Take a whole model from one of the authors' checkpoints, in place of training it."""

from pipeline_steps.specs.train import ImportModel
from pipeline_steps.step import Step, run
from pipeline_steps.store.features import Features
from protocat.author_checkpoints import Checkpoint
from protocat.weights import save_weights


def import_model(step: Step[ImportModel]) -> None:
    spec = step.spec
    assert spec.file
    checkpoint, features = Checkpoint(spec.file), Features(step.inputs, spec)
    for modality in spec.modalities:  # with one stream, a model is its own intra-modal set
        model = features.untrained(modality)
        checkpoint.load_head(model.head)
        for stream, encoder in model.encoders.items():
            checkpoint.load_encoder(encoder, stream)
        save_weights(model, step.out / f"{modality}.safetensors")
    step.write_json("tuning.json", {name: {"temperature": 1.0} for name in spec.modalities})
    step.write_json("curves.json", {})


if __name__ == "__main__":
    run(import_model)

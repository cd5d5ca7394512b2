"""Train a back end on the stored features of a pre-trained front end."""

import torch

from pipeline_steps.specs.train import TrainBackend
from pipeline_steps.step import Step, run
from pipeline_steps.store.encoders import stored_features
from pipeline_steps.store.split import Split
from pipeline_steps.train.pretrain import sample_of, starting_weights, train
from protocat.encoders import Encoder
from protocat.encoders.backends import MLP


def train_backend(step: Step[TrainBackend]) -> None:
    split, spec = Split(step.inputs), step.spec
    torch.manual_seed(spec.seed)
    encoder = Encoder(spec.stream, spec.encoder, split.frames, frontend=False)
    if spec.start:
        encoder.backend.load_state_dict(starting_weights(spec, "backend."))
    elif isinstance(encoder.backend, MLP):
        features = stored_features(step.inputs["embeddings"], "train")
        encoder.backend.start(features.read(sample_of(features)))
    train(step, encoder, lambda part: stored_features(step.inputs["embeddings"], part))


if __name__ == "__main__":
    run(train_backend)

"""The encoder that a run has pre-trained or imported."""

from pipeline_steps.specs.train import EncoderSpec
from pipeline_steps.store.manifest import Result
from protocat.encoders import Encoder
from protocat.weights import read_weights

ENCODER = "encoder.safetensors"  # holds `encoders.*`, and the base words' classifier as `head.*`


def pretrained(run: Result, frames: int) -> Encoder:
    spec = run.spec(EncoderSpec)
    encoder = Encoder(spec.stream, spec.encoder, frames)
    encoder.load_state_dict(read_weights(run.file(ENCODER), "encoders."))
    return encoder

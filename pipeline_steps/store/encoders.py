"""The encoder that a run has pre-trained or imported, and its stored output."""

from pipeline_steps.specs.train import EncoderSpec
from pipeline_steps.store.manifest import Result
from protocat.data.embedding import Embeddings
from protocat.devices import best_device
from protocat.encoders import Encoder
from protocat.weights import read_weights

# Holds `encoders.*`, and the base words' classifier as `head.*`. The run of a back end that was
# trained on stored features leaves the front end in its own run.
ENCODER = "encoder.safetensors"


def pretrained(run: Result, frames: int, frontend: bool = True) -> Encoder:
    spec = run.spec(EncoderSpec)
    encoder = Encoder(spec.stream, spec.encoder, frames, frontend)
    encoder.load_state_dict(read_weights(run.file(ENCODER), "encoders."))
    return encoder


def stored_features(embeddings: Result, part: str, condition: str = "clean") -> Embeddings:
    return Embeddings.open(embeddings.file(f"{part}-{condition}.npy")).near(best_device())

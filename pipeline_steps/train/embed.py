"""Run the frozen part of an encoder over every clip, once."""

from pipeline_steps.specs.train import Embed
from pipeline_steps.step import Step, run
from pipeline_steps.store.clips import clips_of
from pipeline_steps.store.encoders import pretrained, stored_features
from pipeline_steps.store.split import Split
from protocat.data.embedding import Rows, store


def embed(step: Step[Embed]) -> None:
    split, spec, features = Split(step.inputs), step.spec, step.inputs.get("embeddings")
    encoder = pretrained(step.inputs["encoder"], split.frames, frontend=not features)

    def source(part: str, condition: str) -> Rows:
        if features:
            return stored_features(features, part, condition)
        return clips_of(split, part, spec.stream, condition)

    for part in spec.parts:
        for condition in spec.conditions:
            path = step.out / f"{part}-{condition}.npy"
            store(encoder.read_at(spec.layer), source(part, condition), path)


if __name__ == "__main__":
    run(embed)

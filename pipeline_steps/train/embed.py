"""Run the frozen part of an encoder over every clip, once."""

from pipeline_steps.specs.train import Embed
from pipeline_steps.step import Step, run
from pipeline_steps.store.clips import clips_of
from pipeline_steps.store.encoders import pretrained
from pipeline_steps.store.split import Split
from protocat.data.embedding import store
from protocat.encoders.depths import BothDepths


def embed(step: Step[Embed]) -> None:
    split, spec = Split(step.inputs), step.spec
    encoder = pretrained(step.inputs["encoder"], split.frames)
    layers = {"frontend": encoder.frontend, "backend": encoder, "both": BothDepths(encoder)}
    for part in spec.parts:
        for condition in spec.conditions:
            clips = clips_of(split, part, spec.stream, condition)
            store(layers[spec.layer], clips, step.out / f"{part}-{condition}.npy")


if __name__ == "__main__":
    run(embed)

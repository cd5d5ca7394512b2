"""Run the frozen part of an encoder over every clip, once."""

from pipeline_steps.corpus import Corpus
from pipeline_steps.learning import pretrained
from pipeline_steps.shard_reader import clips_under
from pipeline_steps.step import Step, run
from protocat.data.embedding import store
from protocat.encoders.depths import BothDepths


def embed(step: Step) -> None:
    corpus, settings = Corpus(step.inputs["shards"]), step.settings
    encoder = pretrained(step.inputs["encoder"], corpus)
    layers = {"frontend": encoder.frontend, "backend": encoder, "both": BothDepths(encoder)}
    frozen = layers[settings["layer"]]
    for part in settings["parts"]:
        for condition in settings["conditions"]:
            clips = clips_under(corpus, part, settings["stream"], condition)
            store(frozen, clips, step.out / f"{part}-{condition}.npy")


if __name__ == "__main__":
    run(embed)

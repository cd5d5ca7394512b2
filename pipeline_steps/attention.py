"""How much each class attends to each other in `protocat`, in one validation episode."""

import numpy as np
import torch

from pipeline_steps.features import Features
from pipeline_steps.step import Step, run
from protocat.config import EpisodeShape
from protocat.data.episodes import Sampler
from protocat.data.inputs import scaled
from protocat.devices import best_device
from protocat.evaluation.scoring import as_batch
from protocat.methods.protocat import ProtoCAT


@torch.no_grad()
def attention(step: Step) -> None:
    features = Features(step.inputs, step.inputs["trained"].settings)
    corpus, part = features.corpus, features.part("val", "audio-visual")
    method, encoders = features.trained("audio-visual")
    assert isinstance(method, ProtoCAT)
    draw = Sampler(part.labels, corpus.base, EpisodeShape(queries=1), "test").draw(
        1, np.random.default_rng(0)
    )

    def embed(rows: np.ndarray) -> dict[str, torch.Tensor]:
        values = {name: scaled(table.read(rows[0])).cpu() for name, table in part.streams.items()}
        return {
            name: (encoders[name](x) if name in encoders else x).to(best_device())
            for name, x in values.items()
        }

    maps = {}
    for name, adapter in method.adapters.items():
        adapter.softmax.register_forward_hook(
            lambda module, scores, weights, name=name: maps.update(
                {name: weights[0].mean(dim=0).tolist()}
            )
        )
    method(as_batch(draw, embed(draw.support), embed(draw.query), "test"))
    words = corpus.words[: corpus.base] + [corpus.words[label] for label in draw.words[0]]
    step.write_json("attention.json", {"words": words, "new": draw.words.shape[1], "maps": maps})


if __name__ == "__main__":
    run(attention)

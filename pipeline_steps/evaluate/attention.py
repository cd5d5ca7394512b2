"""How much each class attends to each other in `protocat`, in one validation episode."""

import numpy as np
import torch

from pipeline_steps.specs.evaluate import Attention
from pipeline_steps.step import Step, run
from pipeline_steps.store.features import Features
from protocat.config import EpisodeShape
from protocat.data.episodes import Sampler
from protocat.devices import best_device
from protocat.evaluation.scoring import as_batch
from protocat.methods.protocat import ProtoCAT


@torch.no_grad()
def attention(step: Step[Attention]) -> None:
    features, modality = Features(step.inputs), step.spec.modality
    split, part, model = features.split, features.part("val", modality), features.trained(modality)
    assert isinstance(model.head, ProtoCAT)
    sampler = Sampler(part.labels, split.base, EpisodeShape(queries=1), "test")
    draw = sampler.draw(1, np.random.default_rng(0))

    def embed(rows: np.ndarray) -> dict[str, torch.Tensor]:
        values = {name: table.read(rows[0]).cpu() for name, table in part.streams.items()}
        return {
            name: (model.encoders[name](x) if name in model.encoders else x.float()).to(
                best_device()
            )
            for name, x in values.items()
        }

    maps = {}
    for name, adapter in model.head.adapters.items():
        if adapter.over != "classes":  # `method_options` can ask for attention over frames
            continue
        adapter.softmax.register_forward_hook(
            lambda module, scores, weights, name=name: maps.update(
                {name: weights[0].mean(dim=0).tolist()}
            )
        )
    model.head(as_batch(draw, embed(draw.support), embed(draw.query), "test"))
    words = split.words[: split.base] + [split.words[label] for label in draw.words[0]]
    step.write_json("attention.json", {"words": words, "new": draw.words.shape[1], "maps": maps})


if __name__ == "__main__":
    run(attention)

"""Fit one method on clean and corrupted validation episodes, for each modality."""

import torch

from pipeline_steps.features import Features
from pipeline_steps.learning import fit
from pipeline_steps.step import Step, run
from protocat.config import STREAMS, MetaRecipe
from protocat.training.noisy_fitting import NoisyFitting
from protocat.weights import save_weights


def fit_to_noise(step: Step) -> None:
    features, seed = Features(step.inputs, step.settings), step.settings["seed"]
    recipe, curves = MetaRecipe(**step.settings["recipe"]), {}
    for modality in step.settings["modalities"]:
        conditions = ["clean"]
        for stream in STREAMS[modality]:
            conditions += step.inputs[f"corrupted/{stream}"].settings["conditions"]
        torch.manual_seed(seed)
        train, validation = (
            [features.part(part, modality, name) for name in conditions]
            for part in ("train", "val")
        )
        task = NoisyFitting(features.method(modality), train, validation, recipe, seed)
        task.head.start(task.training_sets({}))
        curves[modality] = fit(step, modality, task, recipe)
        save_weights(task, step.out / f"{modality}.safetensors")
    step.write_json("tuning.json", {modality: {"temperature": 1.0} for modality in curves})
    step.write_json("curves.json", curves)


if __name__ == "__main__":
    run(fit_to_noise)

"""Fit one method on clean and corrupted validation episodes, for each modality."""

import torch

from pipeline_steps.specs.train import FitToNoise
from pipeline_steps.step import Step, run
from pipeline_steps.store.features import Features
from pipeline_steps.train.fitting import fit
from protocat.config import CONDITIONS, STREAMS
from protocat.training.noisy_fitting import NoisyFitting
from protocat.weights import save_weights


def fit_to_noise(step: Step[FitToNoise]) -> None:
    spec, features, curves = step.spec, Features(step.inputs, step.spec), {}
    for modality in spec.modalities:
        conditions = ["clean"]
        for stream in STREAMS[modality]:
            conditions += [name for name in spec.conditions if CONDITIONS[name].stream == stream]
        torch.manual_seed(spec.seed)
        train, validation = (
            [features.part(part, modality, name) for name in conditions]
            for part in ("train", "val")
        )
        method = features.untrained(modality).head
        task = NoisyFitting(method, train, validation, spec.recipe, spec.seed)
        method.start(task.training_sets({}))
        curves[modality] = fit(step, modality, task, spec.recipe)
        save_weights(task, step.out / f"{modality}.safetensors")
    step.write_json("tuning.json", {modality: {"temperature": 1.0} for modality in curves})
    step.write_json("curves.json", curves)


if __name__ == "__main__":
    run(fit_to_noise)

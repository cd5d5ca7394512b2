"""Tune and train one method, for each modality."""

from dataclasses import replace
from typing import Any

import torch

from pipeline_steps.specs.train import Metatrain
from pipeline_steps.step import Step, run
from pipeline_steps.store.features import Features
from pipeline_steps.train.fitting import fit, ranks
from protocat.training import Curves
from protocat.training.metatraining import MetaTraining
from protocat.training.tuning import Choice, tune
from protocat.weights import save_weights

TRIAL_SHARE = 4  # a trial has a quarter of the epochs


def train(
    step: Step[Metatrain], features: Features, modality: str
) -> tuple[dict[str, Any], Curves]:
    recipe, seed = step.spec.recipe, step.spec.seed
    parts = features.part("train", modality), features.part("val", modality)

    def task_for(choice: Choice) -> MetaTraining:
        torch.manual_seed(seed)
        model = features.untrained(modality, choice.temperature)
        return MetaTraining(model.head, dict(model.encoders), *parts, recipe, seed, step.work)

    task = task_for(Choice())
    training_sets = task.training_sets(features.classifiers(modality))
    learns = recipe.epochs and any(parameter.requires_grad for parameter in task.parameters())

    def trained(name: str, choice: Choice, epochs: int) -> tuple[MetaTraining, Curves]:
        task = task_for(choice)
        task.head.start(training_sets)
        if not learns:
            return task, []
        rate, head_rate = recipe.rate * choice.rate, recipe.head_rate * choice.rate
        chosen = replace(recipe, epochs=epochs, rate=rate, head_rate=head_rate)
        return task, fit(step, name, task, chosen)

    def trial(choice: Choice) -> float:
        name = f"{modality}-trial-{choice.temperature:g}-{choice.rate:g}"
        _, curves = trained(name, choice, max(recipe.epochs // TRIAL_SHARE, 1))
        return max(epoch["score"] for epoch in curves)

    # Where nothing is learnt, neither rate nor temperature changes any prediction.
    choice, trials = tune(trial, step.spec.tuning if learns else 0)
    task, curves = trained(modality, choice, recipe.epochs)
    save_weights(task, step.out / f"{modality}.safetensors")
    tried = [other._asdict() | {"score": score} for other, score in trials.items()]
    return choice._asdict() | {"trials": tried}, curves


def metatrain(step: Step[Metatrain]) -> None:
    features = Features(step.inputs, step.spec)
    tuning, curves = {}, {}
    with ranks():
        for modality in step.spec.modalities:
            tuning[modality], curves[modality] = train(step, features, modality)
    step.write_json("tuning.json", tuning)
    step.write_json("curves.json", curves)


if __name__ == "__main__":
    run(metatrain)

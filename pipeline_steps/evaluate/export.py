"""Bundle the prototype-based method that validation prefers, for enrolment."""

import shutil
from dataclasses import asdict
from typing import Any

import numpy as np

from pipeline_steps.evaluate.evaluate import draw_episodes
from pipeline_steps.plugins import method_entry
from pipeline_steps.specs.evaluate import Export
from pipeline_steps.step import Step, run
from pipeline_steps.store.features import Features
from pipeline_steps.store.hashing import digest
from pipeline_steps.store.starting_model import SEEN
from protocat.config import STREAMS
from protocat.evaluation.scoring import logits_of
from protocat.files import checksum
from protocat.recognition.bundle import CARD, FORMAT
from protocat.recognition.calibration import calibrate
from protocat.recognition.migration import in_oldest_format
from protocat.recognition.own_code import own_files
from protocat.training.metatraining import embedded
from protocat.weights import save_weights


def validation_score(step: Step[Export], method: str) -> float:
    cases = step.inputs[f"scores/{method}"].json("scores.json")["cases"]
    case = next(case for case in cases if case["modality"] == step.spec.modality)
    return float(case["validation"]["h_mean_calibrated"])


def export_head(step: Step[Export], features: Features, modality: str) -> dict[str, Any]:
    model, part = features.trained(modality), features.part("val", modality)
    counts = np.bincount(part.labels)[features.split.base :]
    with embedded(model.encoders, part.streams, step.work) as tables:
        calibration = calibrate(
            lambda shape: draw_episodes(features, "val", shape, step.spec.episodes),
            lambda draw: logits_of(model.head, draw, tables),
            step.spec.shape,
            most_shots=counts[counts > 0].min() - 1,
        )
    temperature, path = features.temperature(modality), step.out / f"{modality}.safetensors"
    whole = features.untrained(modality, temperature, whole=True)
    whole.load(whole.state_dict(), model.state_dict())
    save_weights(whole, path)
    return {
        "sha256": checksum(path),
        "temperature": temperature,
        "calibration": asdict(calibration),
    }


def export(step: Step[Export]) -> None:
    scores = {method: validation_score(step, method) for method in step.spec.candidates}
    best = max(scores, key=scores.__getitem__)
    inputs = {role.removesuffix(f"/{best}"): result for role, result in step.inputs.items()}
    features = Features(inputs)
    split, modalities = features.split, features.spec.modalities
    corpus, seen = split.shards.about, split.result.json(SEEN)
    card: dict[str, Any] = {
        "format": FORMAT,
        "method": best,
        "run": inputs["scores"].name,
        "validation": scores,
    }
    card |= {name: corpus[name] for name in ("corpus", "synthetic", "frames", "crop")}
    card |= {
        "sound": split.about["sound"] | {"samples": corpus["samples"]},
        "words": split.words[: split.base],
        "class": {
            "path": features.spec.path,
            "options": features.spec.options,
            "both_depths": method_entry(best).both_depths,
        },
        "seen": digest(seen),
        "encoders": {
            stream: asdict(features.encoder_config(stream))
            for modality in modalities
            for stream in STREAMS[modality]
        },
        "heads": {modality: export_head(step, features, modality) for modality in modalities},
    }
    models = [features.encoder_config(stream).model for stream in card["encoders"]]
    for file in own_files([features.spec.path, *models]):
        (step.out / file).parent.mkdir(exist_ok=True)
        shutil.copyfile(file, step.out / file)
    step.write_json(SEEN, seen)
    step.write_json(CARD, in_oldest_format(card))


if __name__ == "__main__":
    run(export)

"""Bundle the prototype-based method that validation prefers, for enrolment."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from pipeline_steps.evaluate import draw_episodes
from pipeline_steps.features import Features
from pipeline_steps.step import Step, run
from protocat.config import STREAMS, EpisodeShape
from protocat.evaluation.scoring import logits_of
from protocat.files import checksum
from protocat.recognition.bundle import CARD, FORMAT
from protocat.recognition.calibration import calibrate
from protocat.training.metatraining import embedded
from protocat.weights import save_weights

# In the authors' LRW-1000 clips the sound starts at its word, not with the picture.
UNALIGNED_SOUND = {"first_frame": 13, "frames": 16}


def validation_score(step: Step, method: str) -> float:
    cases = step.inputs[f"{method}/scores"].json("scores.json")["cases"]
    return float(max(cases, key=lambda case: len(STREAMS[case["modality"]]))["validation"])


def export_head(step: Step, features: Features, modality: str, path: Path) -> dict[str, Any]:
    method, unfrozen = features.trained(modality)
    part = features.part("val", modality)
    counts = np.bincount(part.labels)[features.corpus.base :]
    with embedded(unfrozen, part.streams, step.work) as tables:
        calibration = calibrate(
            lambda shape: draw_episodes(features, "val", shape, step.settings["episodes"]),
            lambda draw: logits_of(method, draw, tables),
            EpisodeShape(**step.settings["shape"]),
            most_shots=counts[counts > 0].min() - 1,
        )
    encoders = nn.ModuleDict({stream: features.encoder(stream) for stream in STREAMS[modality]})
    encoders.load_state_dict(encoders.state_dict() | unfrozen.state_dict())
    save_weights(nn.ModuleDict({"head": method, "encoders": encoders}), path)
    temperature = features.inputs["trained"].json("tuning.json")[modality]["temperature"]
    return {
        "sha256": checksum(path),
        "temperature": temperature,
        "calibration": asdict(calibration),
    }


def export(step: Step) -> None:
    scores = {method: validation_score(step, method) for method in step.settings["candidates"]}
    best = max(scores, key=scores.__getitem__)
    inputs = {name.removeprefix(f"{best}/"): result for name, result in step.inputs.items()}
    features = Features(inputs, inputs["trained"].settings)
    about, modalities = features.corpus.about, features.settings["modalities"]
    folder = step.out / "models" / about["corpus"]
    folder.mkdir(parents=True)
    aligned = inputs["shards"].settings.get("align_audio", True)
    sound = {"first_frame": 0, "frames": about["frames"]} if aligned else UNALIGNED_SOUND
    card = {"format": FORMAT, "method": best, "run": inputs["scores"].name, "validation": scores}
    card |= {name: about[name] for name in ("corpus", "synthetic", "frames", "crop")}
    card |= {
        "sound": sound | {"samples": about["samples"]},
        "words": about["words"][: about["base"]],
        "encoders": {
            stream: features.config(stream) for name in modalities for stream in STREAMS[name]
        },
        "heads": {
            name: export_head(step, features, name, folder / f"{name}.safetensors")
            for name in modalities
        },
    }
    step.write_json(f"models/{about['corpus']}/{CARD}", card)


if __name__ == "__main__":
    run(export)

"""Bundle the prototype-based method that validation prefers, for enrolment."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from itertools import product
from typing import Any

import numpy as np

from pipeline_steps.evaluate.evaluate import draw_episodes
from pipeline_steps.plugins import method_entry
from pipeline_steps.specs.evaluate import Export
from pipeline_steps.step import Step, run
from pipeline_steps.store.features import Features
from pipeline_steps.store.hashing import digest
from pipeline_steps.store.starting_model import SEEN
from protocat.config import STREAMS, EpisodeShape, Pairing
from protocat.data.episodes import Draw
from protocat.errors import InputError
from protocat.evaluation.scoring import logits_of
from protocat.files import checksum
from protocat.progress import log
from protocat.recognition import starter
from protocat.recognition.bundle import CARD, FORMAT
from protocat.recognition.calibration_fit import LEFT_OUT, SHOTS, calibrate, for_any_voice, trial_of
from protocat.recognition.own_code import own_files
from protocat.training.metatraining import embedded
from protocat.weights import save_weights

ENOUGH_CLIPS = 40  # of validation words


def validation_score(step: Step[Export], method: str) -> float:
    cases = step.inputs[f"scores/{method}"].json("scores.json")["cases"]
    case = next(case for case in cases if case["modality"] == step.spec.modality)
    return float(case["validation"]["h_mean_calibrated"])


def validation_draws(step: Step[Export], features: Features) -> Iterator[Draw]:
    """One take may be anyone's. Several are the user's own, or a mixture of people's."""
    split, shape = features.split, step.spec.shape
    counts = np.bincount(split.labels("val"))[split.base :]
    speakers = split.speakers("val")
    pairings: list[Pairing] = ["any"]
    if speakers is not None and len(set(speakers)) > 1:
        pairings.append("same")
    for shots, pairing in product(SHOTS, pairings):
        if shots < counts[counts > 0].min():
            wide = EpisodeShape(shape.ways + LEFT_OUT, shots, shape.queries, pairing)
            with suppress(InputError):  # the speakers may have too few clips for this pairing
                yield draw_episodes(features, "val", wide, -(-step.spec.episodes // len(pairings)))


def export_head(step: Step[Export], features: Features, modality: str) -> dict[str, Any]:
    model, part = features.trained(modality), features.part("val", modality)
    has_base = not method_entry(features.spec.method).hears_phrases
    with embedded(model.encoders, part.streams, step.work) as tables:
        trials = [
            trial_of(draw, lambda some: logits_of(model.head, some, tables), has_base)
            for draw in validation_draws(step, features)
        ]
    calibration = calibrate(trials) if has_base else for_any_voice(calibrate(trials))
    notes = []
    if (clips := int((part.labels >= features.split.base).sum())) < ENOUGH_CLIPS:
        notes.append(f"its probabilities are rough, as only {clips} clips of new words set them")
        log.warning("The %s model: %s. Add words or clips.", modality, notes[0])
    temperature, path = features.temperature(modality), step.out / f"{modality}.safetensors"
    whole = features.untrained(modality, temperature, whole=True)
    whole.load(whole.state_dict(), model.state_dict())
    save_weights(whole, path)
    return {
        "sha256": checksum(path),
        "temperature": temperature,
        "calibration": asdict(calibration),
        "notes": notes,
    }


def export(step: Step[Export]) -> None:
    scores = {method: validation_score(step, method) for method in step.spec.candidates}
    best = max(scores, key=scores.__getitem__)
    inputs = {role.removesuffix(f"/{best}"): result for role, result in step.inputs.items()}
    features = Features(inputs)
    split, modalities = features.split, features.spec.modalities
    entry = method_entry(best)
    corpus, seen = split.shards.about, split.result.json(SEEN)
    card: dict[str, Any] = {
        "format": FORMAT,
        "method": best,
        "run": inputs["scores"].name,
        "validation": scores,
    }
    card |= {name: corpus[name] for name in ("corpus", "synthetic", "frames", "crop")}
    if not corpus["synthetic"]:  # where the corpus came cropped, users' faces need finding still
        card["crop"] = card["crop"] | {"landmarks": card["crop"]["landmarks"] or "mesh"}
    card |= {
        "sound": split.about["sound"] | {"samples": corpus["samples"]},
        "words": [] if entry.hears_phrases else split.words[: split.base],
        "hears_phrases": entry.hears_phrases,
        "class": {
            "path": features.spec.path,
            "options": features.spec.options,
            "both_depths": entry.both_depths,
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
    step.write_json(CARD, card)
    if card["corpus"] == "starter":
        (step.out / starter.SHIPPED.name).write_bytes(starter.fitted_part(step.out, card))


if __name__ == "__main__":
    run(export)

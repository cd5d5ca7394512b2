"""Score a model bundle on this corpus's test episodes, with no training."""

from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from pipeline_steps.evaluate.evaluate import Evaluation, Scores, write_run
from pipeline_steps.evaluate.unseen import UnseenSplit
from pipeline_steps.specs.evaluate import Case, ScoreModel
from pipeline_steps.step import Step, run
from pipeline_steps.store.clips import DECODERS
from pipeline_steps.store.hashing import digest
from pipeline_steps.store.scored_model import read_scored
from pipeline_steps.store.split import Split
from protocat.config import FRAME_RATE, SAMPLES_PER_FRAME, STREAMS
from protocat.data.embedding import Rows
from protocat.data.inputs import batch
from protocat.errors import InputError
from protocat.media.clip import Clip, cut
from protocat.progress import log
from protocat.recognition.bundle import Bundle


class FittedClips:
    """One stream of a part's clips, centred and cut or padded as the recogniser would."""

    def __init__(self, split: Split, part: str, stream: str, bundle: Bundle) -> None:
        self.split, self.rows, self.stream, self.bundle = split, split.rows(part), stream, bundle
        sound = split.about["sound"] | {"samples": split.shards.about["samples"]}
        self.fits = (split.frames, sound) == (bundle.frames, bundle.card["sound"])

    def __len__(self) -> int:
        return len(self.rows)

    def clip(self, row: int) -> np.ndarray:
        values, frames = (
            DECODERS[self.stream](self.split.shards.read(row, self.stream)),
            self.split.frames,
        )
        if self.fits:
            return values
        whole = Clip(values, None)
        if self.stream == "audio":  # a corpus's sound may start after its picture
            start = self.split.about["sound"]["first_frame"] * SAMPLES_PER_FRAME
            whole = Clip(None, cut(values, -start, frames * SAMPLES_PER_FRAME))
        return self.bundle.window(whole, frames / 2 / FRAME_RATE).streams[self.stream]

    def read(self, rows: np.ndarray, augment: np.ndarray | None = None) -> Tensor:
        return batch(self.stream, list(map(self.clip, self.rows[rows])))


class Parts(NamedTuple):
    encoders: Any  # by stream
    head: Any


class BundleFeatures:
    """The corpus as a bundle sees it, in the form that the evaluator takes."""

    def __init__(self, step: Step[ScoreModel]) -> None:
        self.spec = spec = step.spec
        assert spec.bundle
        self.bundle = Bundle(spec.bundle)
        card, seen = read_scored(spec.bundle, step.inputs["split"].corpus)
        if digest(card) != spec.model:
            raise InputError(f"{spec.bundle} changed while the pipeline was running: run it again")
        self.split = UnseenSplit(step.inputs, card["words"], seen, spec)

    def table(self, part: str, stream: str, condition: str) -> Rows:
        return FittedClips(self.split, part, stream, self.bundle)

    def trained(self, modality: str) -> Parts:
        model = self.bundle.model(modality)
        return Parts(model.encoders, model.method)

    def notes(self) -> list[str]:
        """Whatever makes these scores differ in kind from those on the model's own corpus."""
        card, split, notes = self.bundle.card, self.split, []
        if split.frames != card["frames"]:
            change = "cut" if split.frames > card["frames"] else "padded"
            notes.append(
                f"Clips of {split.frames} frames were centred and {change} to {card['frames']}."
            )
        if any("video" in STREAMS[modality] for modality in self.spec.modalities):
            ours, theirs = split.shards.about["crop"]["width"], card["crop"]["width"]
            if not np.isclose(ours, theirs):
                notes.append(
                    f"The crops are {ours:g} eye spans wide, but the model's were {theirs:g}."
                )
        if not split.word_counts("test")[0]:
            notes.append("No unseen test clip is of a base word of the model: no base accuracy.")
        elif not all(split.word_counts("val")):
            notes.append("Validation lacks unseen base or novel words: no calibrated score.")
        if card["synthetic"]:
            notes.append("The model was trained on synthetic data.")
        return notes + split.notes


class Transfer(Evaluation):
    """The corpus may lack the model's base words, without which no bias can be fitted."""

    features: BundleFeatures

    @property
    def can_calibrate(self) -> bool:
        return all(self.features.split.word_counts("val"))

    def validate(self, case: Case) -> tuple[dict[str, Any], Scores]:
        return super().validate(case) if self.can_calibrate else ({"bias": 0.0}, {})

    def measure(self, case: Case, bias: float) -> Scores:
        scores = super().measure(case, bias)
        if not self.can_calibrate:
            scores["h_mean_calibrated"] = np.full(case.episodes, np.nan)
        return scores | {"novel_alone": self.test(case).accuracies(np.inf)["novel"]}


def score_model(step: Step[ScoreModel]) -> None:
    features = BundleFeatures(step)
    card, split, notes = features.bundle.card, features.split, features.notes()
    for note in notes:
        log.warning(note)
    facts = {"method": card["method"], "trained_on": card["corpus"], "options": {}}
    facts |= dict(zip(("base_words", "novel_words"), split.word_counts("test"), strict=True))
    write_run(step, features, facts | {"notes": notes + split.about["notes"]}, Transfer)


if __name__ == "__main__":
    run(score_model)

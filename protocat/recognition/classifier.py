"""Scoring clips against the base words and the enrolled ones."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from protocat.config import STREAMS
from protocat.media.clip import Clip
from protocat.recognition import spelling
from protocat.recognition.bundle import Bundle, Embedded, Heard
from protocat.recognition.calibration import agreement_of
from protocat.recognition.vocabulary import Example

MOST_AGREEING = 12  # takes, from which the agreement of all is judged
# Added to the logit of "unknown": the middles of two words in sentences are alike more easily than
# the whole words that calibration saw.
SENTENCE_DOUBT = 4.0


def has_modality(example: Example, modality: str) -> bool:
    return f"{modality}/{STREAMS[modality][0]}" in example.embeddings.names


def by_preference(bundle: Bundle, streams: Sequence[str]) -> list[str]:
    """The modalities that these streams allow: both, then sound, then lips."""
    usable = [name for name in bundle.card["heads"] if set(STREAMS[name]) <= set(streams)]
    return sorted(usable, key=lambda name: (-len(STREAMS[name]), name))


def padded(takes: list[np.ndarray]) -> Tensor:
    """[takes, T, d], in which the shorter ones end in zeros. Torch is slow over so many pieces."""
    table = np.zeros((len(takes), max(map(len, takes)), takes[0].shape[1]), takes[0].dtype)
    for row, take in zip(table, takes, strict=True):
        row[: len(take)] = take
    return torch.from_numpy(table).float()


class Scorer:
    """One modality, with the takes that have it. Its columns are base words, then enrolled ones."""

    def __init__(self, bundle: Bundle, examples: list[Example], modality: str) -> None:
        self.model, self.modality = bundle.model(modality), modality
        self.examples = [example for example in examples if has_modality(example, modality)]
        self.enrolled = list(dict.fromkeys(example.word for example in self.examples))
        self.base: list[str] = bundle.card["words"]
        label_of = {word: label for label, word in enumerate(self.enrolled)}
        self.labels = torch.tensor([label_of[e.word] for e in self.examples], dtype=torch.long)
        self.support = {
            stream: padded([e.embeddings.arrays[f"{modality}/{stream}"][0] for e in self.examples])
            for stream in (self.model.streams if self.examples else ())
        }
        # A base word that the user has enrolled too is one word, under the user's spelling.
        enrolled = {spelling.key(word): word for word in self.enrolled}
        self.columns = [enrolled.get(spelling.key(w), w) for w in self.base] + self.enrolled

    def takes(self, rows: Tensor) -> Embedded:
        """`rows` is a mask or a list of numbers."""
        if rows.dtype == torch.bool and rows.all():
            return self.support
        return {stream: values[rows] for stream, values in self.support.items()}

    @cached_property
    def places(self) -> Tensor:
        """[takes]: each one's place among those of its word, from 0."""
        counts = F.one_hot(self.labels, len(self.enrolled) + 1).cumsum(dim=0)
        return counts.gather(1, self.labels[:, None])[:, 0] - 1

    @cached_property
    def agreement(self) -> float:
        later = self.places.nonzero()[:, 0]
        later = later[self.places[later].argsort(stable=True)][:MOST_AGREEING]
        if not len(later) or self.model.calibration.unknown is None:
            return math.nan
        words, labels = self.labels[later].unique(return_inverse=True)
        firsts = (self.places == 0).nonzero()[words, 0]
        logits = self.model.logits(self.takes(later), self.takes(firsts), torch.arange(len(words)))
        return float(agreement_of(logits[:, len(self.base) :], labels))

    @cached_property
    def twins(self) -> Tensor:
        """[enrolled]: the base word that each is most like."""
        firsts = self.takes(self.places == 0)
        logits = self.model.logits(firsts, firsts, torch.arange(len(self.enrolled)))
        return logits[:, : len(self.base)].argmax(dim=1)

    def logits(self, queries: Embedded, kept: Tensor) -> Tensor:
        """[queries, base words and those that have a take in the mask `kept`]."""
        labels = self.labels[kept].unique(return_inverse=True)[1]
        return self.model.logits(queries, self.takes(kept), labels)

    def scaled(self, logits: Tensor, kept: Tensor) -> Tensor:
        """[queries, columns] from the `kept` takes -> [queries, columns + 1], for a softmax."""
        shots = self.labels[kept].bincount().tolist()
        return self.model.calibration.scaled(logits, shots, self.agreement)

    def by_word(self, scaled: Tensor, words: list[str]) -> np.ndarray:
        """Probabilities [queries, words]. Whatever they lack of 1 is "unknown"."""
        place: dict[str | None, int] = {word: number for number, word in enumerate(words)}
        places = torch.tensor([place.get(column, len(words)) for column in (*self.columns, None)])
        shares = scaled.new_zeros(len(scaled), len(words) + 1)
        return shares.index_add(1, places, scaled.softmax(dim=-1))[:, :-1].numpy()

    def probabilities(
        self, queries: Embedded, words: list[str], own: bool, in_sentence: bool = False
    ) -> np.ndarray:
        every_take = torch.ones_like(self.labels, dtype=torch.bool)
        scaled = self.scaled(self.logits(queries, every_take), every_take)
        if in_sentence and self.examples:
            share = np.mean([example.speech is None for example in self.examples])
            scaled[:, -1] += share * SENTENCE_DOUBT / self.model.calibration.temperature
        if own and self.base and self.enrolled:
            # Base words then stand for "unknown", but for one that may be the same word renamed.
            twins = self.twins[scaled[:, len(self.base) : -1].argmax(dim=1)]
            is_set_aside = torch.tensor([self.columns[t] not in self.enrolled for t in twins])
            scaled[is_set_aside, twins[is_set_aside]] = -math.inf
        return self.by_word(scaled, words)


class Classifier:
    """Uses the best modality that a recording's streams allow, of which there must be one.

    A word with no take in that modality is scored in the next that it has.
    """

    def __init__(self, bundle: Bundle, examples: list[Example], streams: Sequence[str]) -> None:
        self.scorers: list[tuple[Scorer, list[str]]] = []  # each with the words that it adds
        self.enrolled: list[str] = []
        modalities = by_preference(bundle, streams)
        for modality in modalities:
            words = dict.fromkeys(e.word for e in examples if has_modality(e, modality))
            if added := [word for word in words if word not in self.enrolled]:
                self.scorers.append((Scorer(bundle, examples, modality), added))
                self.enrolled += added
        if not self.scorers:
            self.scorers.append((Scorer(bundle, examples, modalities[0]), []))
        first = self.scorers[0][0]
        self.modality, self.threshold = first.modality, first.model.calibration.threshold
        enrolled = set(map(spelling.key, self.enrolled))
        self.words = [w for w in first.base if spelling.key(w) not in enrolled] + self.enrolled
        self.notes: list[str] = list(bundle.card["heads"][self.modality].get("notes", []))
        if bundle.card["synthetic"]:
            self.notes.append("this model was trained on synthetic data")
        if len(first.model.streams) < len(streams):
            self.notes.append(
                f"used {self.modality} alone, as the enrolled words or the model lack the rest"
            )
        for scorer, added in self.scorers[1:]:
            self.notes.append(f"used {scorer.modality} alone for {', '.join(added)}")
        if left_out := sorted({example.word for example in examples} - set(self.enrolled)):
            self.notes.append(f"left out {', '.join(left_out)}: enrolled with no {self.modality}")

    def probabilities(self, clips: Sequence[Clip | Heard], own: bool = False) -> np.ndarray:
        """[clips, words], in the order of `self.words`. With `own`, base words have none."""
        in_sentence = all(isinstance(clip, Heard) and clip.middle is not None for clip in clips)
        return self.judge(self.embed(clips), own, in_sentence)

    def embed(self, clips: Sequence[Clip | Heard]) -> list[Embedded]:
        """For each scorer."""
        return [scorer.model.embed(clips) for scorer, _ in self.scorers]

    def judge(
        self, embedded: list[Embedded], own: bool = False, in_sentence: bool = False
    ) -> np.ndarray:
        total = np.zeros((1, len(self.words)), np.float32)
        for number, (scorer, added) in enumerate(self.scorers):
            shares = scorer.probabilities(embedded[number], self.words, own, in_sentence)
            if number or own:
                shares *= [word in added for word in self.words]
            total = total * (1 - shares.sum(axis=1, keepdims=True)) + shares
        return total

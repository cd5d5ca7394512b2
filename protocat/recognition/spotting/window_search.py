"""Spotting with a model that hears a fixed window, which slides along the recording."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from protocat.media.locate import audible
from protocat.media.recording import Block
from protocat.methods.base import unit
from protocat.recognition.bundle import Bundle, Embedded
from protocat.recognition.classifier import Classifier
from protocat.recognition.spotting.candidates import Candidate, Classifiers, Streams, candidate
from protocat.recognition.spotting.tape import Tape

WINDOWS_PER_CLIP = 10  # so the stride is about a tenth of a clip

# In log-odds. They are the strictest that find 80% of the validation words of two GRID splits.
DOUBT = 3.3  # beyond the threshold that was fitted for the model's single clips
RESEMBLANCE_WEIGHT, NEUTRAL_RESEMBLANCE = 20.0, 0.55
FEWEST_STEPS = 5  # of an embedding, for its course in time to say anything


class Verdict(NamedTuple):
    """On one window."""

    found: list[Candidate]  # one at most
    is_base: bool  # whether it holds a base word, more likely than not


def usable_streams(window: Block) -> Streams:
    """None in a quiet pause. Where a stream is missing, the other carries on."""
    streams = ("video",) if window.seen.all() else ()
    if not window.heard.any():
        return streams
    return ("audio", *streams) if audible(window) else ()


def doubt_of(classifier: Classifier) -> float:
    return DOUBT + float(torch.tensor(classifier.threshold).logit(eps=0.01))


def course(clips: Tensor) -> Tensor:
    """[clips, T, d] -> how the middle steps depart from their clip's mean, as unit vectors.

    The other steps tell more of a word's neighbours than of the word.
    """
    margin = clips.shape[1] // 3
    changes = (clips - clips.mean(dim=1, keepdim=True))[:, margin:-margin].cpu()
    return unit(unit(changes).flatten(1))


def resemblance(classifier: Classifier, embedded: list[Embedded]) -> np.ndarray:
    """In log-odds, [windows, enrolled words]: how closely the sound follows that of the takes.

    A method learns to tell new words from base words, and so favours an enrolled word wherever it
    hears any new one. The plain cosine has no such leaning. For the lips, it adds nothing.
    """
    columns = []
    for (scorer, added), windows in zip(classifier.scorers, embedded, strict=True):
        if "audio" not in windows or windows["audio"].shape[1] < FEWEST_STEPS:
            columns.append(torch.zeros(len(next(iter(windows.values()))), len(added)))
            continue
        cosines = course(windows["audio"]) @ course(scorer.support["audio"]).T
        takes = F.one_hot(scorer.labels)[:, list(map(scorer.enrolled.index, added))]
        columns.append(cosines @ (takes / takes.sum(dim=0)) - NEUTRAL_RESEMBLANCE)
    return RESEMBLANCE_WEIGHT * torch.cat(columns, dim=1).numpy()


class WindowSearch:
    def __init__(self, bundle: Bundle, classifiers: Classifiers) -> None:
        self.bundle, self.classifiers = bundle, classifiers
        self.stride = max(bundle.frames // WINDOWS_PER_CLIP, 1)
        self.margin = bundle.frames // 4  # a word fills about the middle half of its window
        self.tail = self.margin + self.stride
        self.last = Verdict([], is_base=False)

    def scan(self, tape: Tape, times: range) -> Iterator[tuple[int, list[Candidate]]]:
        """A candidate waits for the next window, and stands if neither neighbour is a base word.

        Off its centre, a base word is easily taken for an enrolled one that sounds like it.
        """
        for now, verdict in self.verdicts(tape, times):
            standing = [] if verdict.is_base else self.last.found
            self.last = verdict._replace(found=[]) if self.last.is_base else verdict
            yield now, standing

    def verdicts(self, tape: Tape, times: range) -> Iterator[tuple[int, Verdict]]:
        frames = self.bundle.frames

        def streams_at(now: int) -> Streams:
            has_begun = now >= frames - self.margin
            return usable_streams(tape.part(now - frames, now)) if has_begun else ()

        for streams, group in groupby(times, streams_at):
            batch = list(group)
            if (classifier := self.classifiers(streams)) is None:
                yield batch[-1], Verdict([], is_base=False)
                continue
            clips = [self.bundle.window_from(tape.held, now - frames - tape.first) for now in batch]
            embedded = classifier.embed(clips)
            doubts = doubt_of(classifier) - resemblance(classifier, embedded)
            for now, probabilities, doubt in zip(
                batch, classifier.judge(embedded), doubts, strict=True
            ):
                start, end = now - frames + self.margin, now - self.margin
                found = candidate(classifier, probabilities, start, end, doubt)
                likeliest = classifier.words[probabilities.argmax()]
                is_base = likeliest not in classifier.enrolled and probabilities.max() > 0.5
                yield now, Verdict([found] if likeliest == found.word else [], is_base)

    def is_settled(self, best: Candidate, now: int) -> bool:
        return now >= best.end + self.margin + 2 * self.stride

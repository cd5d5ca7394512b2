"""Sliding a window along a recording, a few seconds of which are in memory at a time."""

from collections.abc import Iterator
from typing import NamedTuple

from protocat.config import FRAME_RATE
from protocat.media.clip import Clip
from protocat.media.locate import audible
from protocat.media.recording import Recording, joined
from protocat.recognition.bundle import Bundle
from protocat.recognition.classifier import Classifier

WINDOWS_PER_CLIP = 10  # so the stride is about a tenth of a clip
FEWEST_WINDOWS = 2  # that must agree; a word passing through the window wins several


class Hit(NamedTuple):
    at: float
    column: int
    probability: float


def windows(recording: Recording, bundle: Bundle) -> Iterator[dict[int, Clip]]:
    """Batches of clips by their first frame, leaving out silence and frames with no face."""
    stride = max(bundle.frames // WINDOWS_PER_CLIP, 1)
    held: list[Clip] = []
    start = upcoming = 0  # the frames at which `held` and the next window begin
    for block in recording.blocks():
        stretch = joined([*held, block])
        firsts = range(upcoming, start + stretch.frames - bundle.frames + 1, stride)
        yield {
            first: bundle.window_from(stretch, first - start)
            for first in firsts
            if recording.seen[first : first + bundle.frames].all()
            and (stretch.audio is None or audible(stretch.window(first - start, bundle.frames)))
        }
        upcoming += len(firsts) * stride
        held, start = (
            [stretch.window(upcoming - start, start + stretch.frames - upcoming)],
            upcoming,
        )


def candidates(
    recording: Recording, bundle: Bundle, classifier: Classifier, threshold: float
) -> Iterator[Hit]:
    base = len(bundle.card["words"])
    for clips in filter(None, windows(recording, bundle)):
        for first, probabilities in zip(
            clips, classifier.probabilities(list(clips.values())), strict=True
        ):
            if (best := int(probabilities.argmax())) >= base and probabilities[best] >= threshold:
                yield Hit(
                    (first + bundle.frames / 2) / FRAME_RATE, best, float(probabilities[best])
                )


def hits(
    recording: Recording, bundle: Bundle, classifier: Classifier, threshold: float
) -> Iterator[Hit]:
    """The best window of each run of neighbouring windows that name one enrolled word."""
    run: list[Hit] = []
    reach = bundle.frames / 4 / FRAME_RATE
    for hit in candidates(recording, bundle, classifier, threshold):
        if run and (hit.column != run[-1].column or hit.at - run[-1].at > reach):
            yield from best_of(run)
            run = []
        run.append(hit)
    yield from best_of(run)


def best_of(run: list[Hit]) -> list[Hit]:
    return [max(run, key=lambda hit: hit.probability)] if len(run) >= FEWEST_WINDOWS else []

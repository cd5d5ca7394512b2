"""Sliding a window along a recording, a few seconds of which are in memory at a time."""

from collections.abc import Callable, Iterator
from itertools import groupby
from typing import NamedTuple

from protocat.config import FRAME_RATE
from protocat.errors import InputError
from protocat.media.clip import Clip
from protocat.media.locate import audible
from protocat.media.recording import Block, Recording, joined
from protocat.recognition.bundle import Bundle
from protocat.recognition.classifier import Classifier

WINDOWS_PER_CLIP = 10  # so the stride is about a tenth of a clip
FEWEST_WINDOWS = 2  # that must agree; a word passing through the window wins several


Streams = tuple[str, ...]
Classifiers = Callable[[Streams], Classifier | None]  # None if the streams can name no word


class Hit(NamedTuple):
    at: float
    word: str
    probability: float
    classifier: Classifier


def usable_streams(window: Block) -> Streams:
    """None in a quiet pause. Where a stream is missing, the other carries on."""
    streams = ("video",) if window.seen.all() else ()
    if not window.heard.any():
        return streams
    return ("audio", *streams) if audible(window) else ()


def windows(recording: Recording, bundle: Bundle) -> Iterator[tuple[Streams, dict[int, Clip]]]:
    """Batches of clips by their first frame, each with the streams that its clips have."""
    stride = max(bundle.frames // WINDOWS_PER_CLIP, 1)
    held: list[Block] = []
    start = upcoming = 0  # the frames at which `held` and the next window begin
    for block in recording.blocks():
        stretch = joined([*held, block])
        firsts = range(upcoming, start + stretch.frames - bundle.frames + 1, stride)
        if stretch.seen.any() or stretch.heard.any():
            usable = {n: usable_streams(stretch.part(n - start, bundle.frames)) for n in firsts}
            for streams, batch in groupby(firsts, usable.get):
                if streams:
                    yield streams, {n: bundle.window_from(stretch, n - start) for n in batch}
        upcoming += len(firsts) * stride
        held, start = (
            [stretch.part(upcoming - start, start + stretch.frames - upcoming)],
            upcoming,
        )
    if recording.streams == ["audio"] and recording.soundless.frames == recording.frames:
        raise InputError(f"{recording.name}: is silent")


def candidates(
    recording: Recording, bundle: Bundle, classifiers: Classifiers, threshold: float | None
) -> Iterator[Hit]:
    for streams, clips in windows(recording, bundle):
        if (classifier := classifiers(streams)) is None:
            continue
        limit = classifier.threshold if threshold is None else threshold
        base = len(classifier.words) - len(classifier.enrolled)
        for first, probabilities in zip(
            clips, classifier.probabilities(list(clips.values())), strict=True
        ):
            if (best := int(probabilities.argmax())) >= base and probabilities[best] >= limit:
                at = (first + bundle.frames / 2) / FRAME_RATE
                yield Hit(at, classifier.words[best], float(probabilities[best]), classifier)


def hits(
    recording: Recording, bundle: Bundle, classifiers: Classifiers, threshold: float | None
) -> Iterator[Hit]:
    """The best window of each run of neighbouring windows that name one enrolled word."""
    run: list[Hit] = []
    reach = bundle.frames / 4 / FRAME_RATE
    for hit in candidates(recording, bundle, classifiers, threshold):
        if run and (hit.word != run[-1].word or hit.at - run[-1].at > reach):
            yield from best_of(run)
            run = []
        run.append(hit)
    yield from best_of(run)


def best_of(run: list[Hit]) -> list[Hit]:
    return [max(run, key=lambda hit: hit.probability)] if len(run) >= FEWEST_WINDOWS else []

"""Finding enrolled words in a recording of any length, as it arrives."""

import logging
import math
from collections.abc import Callable, Iterator, Sequence

from protocat.config import FRAME_RATE
from protocat.errors import InputError
from protocat.media.recording import Feed
from protocat.recognition.bundle import Bundle
from protocat.recognition.classifier import Classifier, by_preference
from protocat.recognition.prediction import Hit
from protocat.recognition.spotting.choice import chosen
from protocat.recognition.spotting.feeds import feed_of
from protocat.recognition.spotting.phrase_search import PhraseSearch
from protocat.recognition.spotting.tape import Tape
from protocat.recognition.spotting.window_search import WindowSearch

__all__ = ["feed_of", "spot", "threshold_for"]

SENSITIVITY_SPAN = 8.0  # of the threshold's log-odds, between sensitivities of 0 and 1


def threshold_for(sensitivity: float) -> float:
    if not 0 <= sensitivity <= 1:
        raise InputError(f"the sensitivity must be from 0 to 1, not {sensitivity}")
    return 1 / (1 + math.exp(SENSITIVITY_SPAN * (sensitivity - 0.5)))


def spot(
    feed: Feed,
    bundle: Bundle,
    classifier_for: Callable[[Sequence[str], str], Classifier],
    threshold: float,
) -> Iterator[Hit]:
    """`classifier_for` some streams and the feed's name has the words that are enrolled now."""
    preferred = classifier_for(feed.streams, feed.name)
    if not preferred.enrolled:
        raise InputError(f"{bundle.folder}: has no enrolled word to spot in {preferred.modality}")

    def usable(streams: Sequence[str]) -> Classifier | None:
        if not by_preference(bundle, streams):
            return None
        classifier = classifier_for(streams, feed.name)
        return classifier if classifier.enrolled else None

    search = PhraseSearch(usable) if bundle.hears_phrases else WindowSearch(bundle, usable)
    reported: list[str] = []
    for found in chosen(search, Tape(feed.blocks()), threshold):
        start, end, at = (n / FRAME_RATE for n in (found.start, found.end, found.middle))
        top, reported = [(found.word, found.probability)], feed.notes + found.classifier.notes
        yield Hit(*top[0], top, at, found.classifier.modality, reported, start, end)
    if feed.streams == ["audio"] and feed.soundless.frames == feed.frames:
        raise InputError(f"{feed.name}: is silent")
    # Notes travel with the hits, but may be the very reason why there was none.
    for note in feed.notes + preferred.notes:
        if note not in reported:
            logging.getLogger(__name__).warning("%s: %s", feed.name, note)

"""Spotting with a model that hears a fixed window, which slides along the recording."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby

from protocat.config import STREAMS
from protocat.media.locate import audible
from protocat.media.recording import Block
from protocat.recognition.bundle import Bundle
from protocat.recognition.candidates import Candidate, Classifiers, Streams, candidate
from protocat.recognition.classifier import Classifier
from protocat.recognition.tape import Tape

WINDOWS_PER_CLIP = 10  # so the stride is about a tenth of a clip

# In log-odds, chosen by `benchmarks.spotting --part val`.
DOUBT = 6.5
HEADROOM = 4.5  # by which a word may fall short of a perfect match and still be found


def usable_streams(window: Block) -> Streams:
    """None in a quiet pause. Where a stream is missing, the other carries on."""
    streams = ("video",) if window.seen.all() else ()
    if not window.heard.any():
        return streams
    return ("audio", *streams) if audible(window) else ()


def doubt_of(classifier: Classifier) -> float:
    """A model that was fitted on few clips is never very sure, and must still find words."""
    scorer = classifier.scorers[0][0]
    firsts = scorer.places == 0
    scaled = scorer.scaled(scorer.takes(firsts), firsts)
    own = scaled[:, len(scorer.base) : -1].diagonal()
    is_other = [column not in scorer.enrolled for column in scorer.columns] + [True]
    surest = (own - scaled[:, is_other].logsumexp(dim=1)).median()
    return float((surest - HEADROOM).clamp(0, DOUBT))


class WindowSearch:
    def __init__(self, bundle: Bundle, classifiers: Classifiers) -> None:
        self.bundle, self.classifiers = bundle, classifiers
        self.doubt_of = lru_cache(maxsize=len(STREAMS))(doubt_of)
        self.stride = max(bundle.frames // WINDOWS_PER_CLIP, 1)
        self.margin = bundle.frames // 4  # a word fills about the middle half of its window
        self.tail = self.margin

    def scan(self, tape: Tape, times: range) -> Iterator[tuple[int, list[Candidate]]]:
        frames = self.bundle.frames

        def streams_at(now: int) -> Streams:
            has_begun = now >= frames - self.margin
            return usable_streams(tape.part(now - frames, now)) if has_begun else ()

        for streams, group in groupby(times, streams_at):
            batch = list(group)
            if (classifier := self.classifiers(streams)) is None:
                yield batch[-1], []
                continue
            clips = [self.bundle.window_from(tape.held, now - frames - tape.first) for now in batch]
            for now, probabilities in zip(batch, classifier.probabilities(clips), strict=True):
                start, end = now - frames + self.margin, now - self.margin
                found = candidate(classifier, probabilities, start, end, self.doubt_of(classifier))
                yield now, [found] if classifier.words[probabilities.argmax()] == found.word else []

    def is_settled(self, best: Candidate, now: int) -> bool:
        return now >= best.end + self.margin + 2 * self.stride

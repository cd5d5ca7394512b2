"""Finding enrolled words in a recording of any length, as it arrives.

A search proposes candidates, and several will cover one utterance. The best is reported as soon as
the search expects no better one.
"""

import math
from collections.abc import Iterable, Iterator

from protocat.errors import InputError
from protocat.media.recording import Block
from protocat.recognition.bundle import Bundle
from protocat.recognition.candidates import LONGER, Candidate, Classifiers
from protocat.recognition.phrase_search import PhraseSearch
from protocat.recognition.tape import KEPT, Tape
from protocat.recognition.window_search import WindowSearch

SENSITIVITY_SPAN = 8.0  # of the threshold's log-odds, between sensitivities of 0 and 1
ALLOWANCE = 4.0  # of log-odds, by which a phrase may trail a shorter one inside it and still win


def threshold_for(sensitivity: float) -> float:
    if not 0 <= sensitivity <= 1:
        raise InputError(f"the sensitivity must be from 0 to 1, not {sensitivity}")
    return 1 / (1 + math.exp(SENSITIVITY_SPAN * (sensitivity - 0.5)))


def are_rivals(a: Candidate, b: Candidate) -> bool:
    """Whether they are readings of one utterance."""
    return a.overlap(b) > (0 if a.word == b.word else min(a.frames, b.frames) / 2)


def contains(a: Candidate, b: Candidate) -> bool:
    return a.word != b.word and a.frames >= LONGER * b.frames


def beats(a: Candidate, b: Candidate) -> bool:
    return a.odds + ALLOWANCE * (contains(a, b) - contains(b, a)) > b.odds


def hits(
    blocks: Iterable[Block], bundle: Bundle, classifiers: Classifiers, threshold: float
) -> Iterator[Candidate]:
    search = (
        PhraseSearch(classifiers) if bundle.hears_phrases else WindowSearch(bundle, classifiers)
    )
    tape = Tape(blocks)
    waiting: list[Candidate] = []
    reported: list[Candidate] = []
    for times in tape.strides(search.stride, search.tail):
        if tape.is_blank():
            continue
        for now, candidates in search.scan(tape, times):
            for new in candidates:
                is_repeat = any(are_rivals(new, old) and not contains(new, old) for old in reported)
                rivals = [old for old in waiting if are_rivals(new, old)]
                is_best = all(beats(new, old) for old in rivals)
                if new.probability >= threshold and is_best and not is_repeat:
                    waiting = [old for old in waiting if old not in rivals] + [new]
            while waiting and search.is_settled(waiting[0], now):
                reported = [old for old in reported if old.end > now - KEPT] + [waiting.pop(0)]
                yield reported[-1]
    yield from waiting

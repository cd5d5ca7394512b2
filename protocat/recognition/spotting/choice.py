"""Several candidates cover one utterance. The best is given once no better one is expected."""

from collections.abc import Iterator

from protocat.recognition.spotting.candidates import LONGER, Candidate
from protocat.recognition.spotting.phrase_search import PhraseSearch
from protocat.recognition.spotting.tape import KEPT, Tape
from protocat.recognition.spotting.window_search import WindowSearch

ALLOWANCE = 4.0  # of log-odds, by which a phrase may trail a shorter one inside it and still win


def are_rivals(a: Candidate, b: Candidate) -> bool:
    """Whether they are readings of one utterance."""
    return a.overlap(b) > (0 if a.word == b.word else min(a.frames, b.frames) / 2)


def contains(a: Candidate, b: Candidate) -> bool:
    return a.word != b.word and a.frames >= LONGER * b.frames


def beats(a: Candidate, b: Candidate) -> bool:
    return a.odds + ALLOWANCE * (contains(a, b) - contains(b, a)) > b.odds


def chosen(
    search: PhraseSearch | WindowSearch, tape: Tape, threshold: float
) -> Iterator[Candidate]:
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
        tape.is_urgent = bool(waiting)
    yield from waiting

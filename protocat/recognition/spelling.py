"""When two typed words are one word, and how it is shown."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from protocat.errors import InputError

LONGEST_WORD = 100
# Unicode's default-ignorable characters, and the blank of Braille. The first two groups change
# how their neighbours are drawn, as in Persian and emoji.
JOINERS = "\u200c\u200d"
MODIFIERS = "\u034f\u180b-\u180f\ufe00-\ufe0f\U000e0020-\U000e007f\U000e0100-\U000e01ef"
BLANKS = (
    "\u00ad\u061c\u115f\u1160\u17b4\u17b5\u200b\u200e\u200f\u202a-\u202e\u2060-\u206f\u2800\u3164"
    "\ufeff\uffa0\ufff0-\ufffb\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e001f"
    "\U000e0080-\U000e00ff\U000e01f0-\U000e0fff"
)
# Invisible tags are all that tells the flag of Wales from that of Scotland.
FLAG = "\N{WAVING BLACK FLAG}[\U000e0020-\U000e007f]+"


@lru_cache(maxsize=4096)
def key(word: str) -> str:
    """The same for words that differ only in case, spacing or invisible characters."""
    visible = re.sub(f"({FLAG})|[{JOINERS}{MODIFIERS}{BLANKS}]", r"\1", word)
    return " ".join(unicodedata.normalize("NFD", visible).casefold().split())


def normalise(word: str) -> str:
    """The word as typed, less the invisible characters that do nothing."""
    parts = [part.strip(JOINERS) for part in re.sub(f"[{BLANKS}]", "", word).split()]
    shown = unicodedata.normalize("NFC", " ".join(filter(key, parts)))
    unprintable = any(unicodedata.category(character) in ("Cc", "Cs") for character in shown)
    if unprintable or not 0 < len(shown) <= LONGEST_WORD:
        raise InputError(
            f"{word[:LONGEST_WORD]!r}: a word is 1 to {LONGEST_WORD} printable characters"
        )
    return shown


def matches(word: str, known: Iterable[str]) -> list[str]:
    """The known spellings of `word`. Where an old file has several, an exact one stands alone."""
    same = [other for other in dict.fromkeys(known) if key(other) == key(word)]
    typed = unicodedata.normalize("NFC", word)
    return [typed] if typed in same else same


def first_typed(word: str, known: Iterable[str]) -> str:
    """The spelling under which `word` joins the known words."""
    word = normalise(word)
    return next(iter(matches(word, known)), word)

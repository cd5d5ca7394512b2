"""Hits as subtitles, in SubRip or WebVTT."""

import html
import io
import sys
from collections.abc import Iterable

from protocat.recognition.prediction import Hit

FORMATS = ("srt", "vtt")
# SubRip has no escapes, and players take these for markup. Each has a full-width twin.
LOOK_ALIKES = {code: code + 0xFEE0 for code in b"<>{}\\"}


def timestamp(seconds: float, point: str) -> str:
    whole, milliseconds = divmod(round(seconds * 1000), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{point}{milliseconds:03}"


def times(hit: Hit, point: str) -> str:
    return f"{timestamp(hit.start, point)} --> {timestamp(hit.end, point)}"


def cue(hit: Hit, number: int, form: str) -> str:
    if form == "srt":
        return f"{number}\n{times(hit, ',')}\n{hit.word.translate(LOOK_ALIKES)}\n"
    return f"{times(hit, '.')}\n{html.escape(hit.word, quote=False)}\n"


def write(hits: Iterable[Hit], form: str, name: str) -> None:
    """To standard output, as they come. The notes of the last, which has all, are not subtitles."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # whatever the locale
    if form == "vtt":
        print("WEBVTT\n", flush=True)
    notes: list[str] = []
    for number, hit in enumerate(hits, 1):
        print(cue(hit, number, form), flush=True)
        notes = hit.notes
    for note in notes:
        print(f"{name}: {note}", file=sys.stderr)

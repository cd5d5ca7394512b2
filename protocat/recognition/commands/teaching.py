"""Commands that make a model, and change or list what it knows."""

import json
import shlex
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from protocat.progress import stages
from protocat.recognition.commands.options import (
    Json,
    Landmarks,
    Model,
    Only,
    Phrase,
    Times,
    load,
)

if TYPE_CHECKING:
    from protocat.recognition import Recogniser

app = typer.Typer()


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


@app.command()
def new(
    model: Model,
    whisper: Annotated[
        Path | None, Option(help="A folder with openai/whisper-tiny, in place of the download.")
    ] = None,
) -> None:
    """Make a model for anyone's voice and language, with no words yet."""
    from protocat.recognition import Recogniser

    Recogniser.new(model, whisper)
    print(f"Made {model}. Teach it a word: protocat enroll {shlex.quote(str(model))} WORD FILE")


def enroll_folder(recogniser: "Recogniser", folder: Path, only: str | None, as_json: bool) -> None:
    notes, errors = recogniser.enroll_folder(folder, only)
    enrolled = recogniser.words()
    for error in errors:
        typer.echo(f"Error: {error}", err=True)
    if as_json:
        print(json.dumps({"enrolled": enrolled, "notes": notes, "errors": errors}))
    else:
        totals = counted(len(enrolled), "word"), counted(sum(enrolled.values()), "clip")
        failed = f" {counted(len(errors), 'file')} could not be used." if errors else ""
        print(*notes, f"The model now has {totals[0]}, with {totals[1]}.{failed}", sep="\n")
    raise typer.Exit(bool(errors))


@app.command()
def enroll(
    model: Model,
    word: Annotated[str | None, Argument(help="Any name for the word or phrase.")] = None,
    files: Annotated[list[Path] | None, Argument(help="Recordings.")] = None,
    folder: Annotated[
        Path | None, Option(metavar="DIR", help="Enrol each DIR/WORD/FILE, in place of WORD.")
    ] = None,
    at: Times = None,
    phrase: Phrase = False,
    landmarks: Landmarks = None,
    only: Only = None,
    as_json: Json = False,
) -> None:
    """Teach WORD from recordings in which it is said."""
    from protocat.recognition.spelling import first_typed

    if folder is not None:
        if word is not None or at:
            raise typer.BadParameter("--folder takes no WORD, FILES or --at")
        return enroll_folder(load(model, landmarks), folder, only, as_json)
    if word is None or not files:
        raise typer.BadParameter("give a WORD and its FILES, or --folder")
    recogniser = load(model, landmarks)
    notes = recogniser.enroll(word, files, at or None, only, phrase)
    enrolled = recogniser.words()
    word = first_typed(word, enrolled)
    clips = enrolled.get(word, 0)
    if as_json:
        print(json.dumps({"word": word, "clips": clips, "notes": notes}))
        return
    print(*notes, f"Enrolled {word!r}, which now has {counted(clips, 'clip')}.", sep="\n")


@app.command()
def words(
    model: Model,
    takes: Annotated[bool, Option("--takes", help="List each take, with its file.")] = False,
    as_json: Json = False,
) -> None:
    """List the model's base words, and the enrolled ones with their numbers of clips."""
    recogniser = load(model)
    base, enrolled = recogniser.bundle.card["words"], recogniser.words()
    listed = recogniser.takes() if takes else []
    if as_json:
        more = {"takes": list(map(asdict, listed))} if takes else {}
        print(json.dumps({"base": base, "enrolled": enrolled} | more))
        return
    if base:
        print(f"Base: {', '.join(base)}")
    print(
        f"Enrolled: {', '.join(f'{word} ({clips})' for word, clips in enrolled.items()) or 'none'}"
    )
    for take in listed:
        file = take.file or "no file is known"
        print(f"{take.word}, take {take.number}: {file} ({' and '.join(take.streams)})")


@app.command()
def forget(
    model: Model,
    word: str,
    take: Annotated[
        int | None, Option(metavar="N", help="Only this take, as `words --takes` numbers them.")
    ] = None,
) -> None:
    """Remove an enrolled word and its clips."""
    for spelling in load(model).forget(word, take):
        print(f"Forgot {spelling!r}." if take is None else f"Forgot take {take} of {spelling!r}.")


@app.command()
def check(model: Model, as_json: Json = False) -> None:
    """Say which enrolled words are confused, and which takes are odd."""
    recogniser = load(model)
    findings, enrolled = recogniser.check(), recogniser.words()
    if as_json:
        for finding in findings:
            print(json.dumps(asdict(finding)))
        return
    for finding in findings:
        print(f"{finding}: {finding.file}" if finding.file else finding)
    pairs = {tuple(sorted([f.word, f.sounds_like])) for f in findings if f.sounds_like}
    for first, second in sorted(pairs):
        print(f"Confused: {first!r} and {second!r}")
    checked = f"{counted(sum(enrolled.values()), 'take')} of {counted(len(enrolled), 'word')}"
    if findings:
        print(f"Checked {checked}. `protocat forget MODEL WORD --take N` removes one.")
    else:
        print(f"Checked {checked}, and found none confused or odd.")


@app.command()
def learn_lips(
    model: Model,
    files: Annotated[
        list[Path] | None, Argument(help="Video of one person talking. With none, it resumes.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Learn one person's lips from their talk, in any language and with no transcript."""
    with stages() as progress:
        report = load(model).learn_lips(files or [], progress)
    if as_json:
        print(json.dumps(asdict(report)))
        return
    print(*report.notes, report, sep="\n")


@app.command()
def adopt(model: Model, old_model: Path) -> None:
    """Enrol in MODEL the words of OLD_MODEL, from the clips that it kept."""
    recogniser = load(model)
    print(
        *recogniser.adopt(old_model),
        f"{model} has {len(recogniser.words())} enrolled words.",
        sep="\n",
    )

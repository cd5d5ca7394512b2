"""Commands that teach and recognise words. Each imports what it needs, so that --help is quick."""

import json
import os
import shlex
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from protocat.errors import InputError
from protocat.progress import stages

if TYPE_CHECKING:
    from protocat.recognition import Prediction, Recogniser

app = typer.Typer()

Model = Annotated[Path, Argument(help="The model's folder.")]
Files = Annotated[list[Path], Argument(help="Recordings.")]
Times = Annotated[
    list[float] | None,
    Option("--at", metavar="SECONDS", help="The middle of the word; once, or once for each file."),
]
Json = Annotated[bool, Option("--json", help="Print JSON, an object on each line.")]
Landmarks = Annotated[
    Literal["mesh", "opencv", "face-alignment"] | None,
    Option(help="How to find the face. By default, as when the model was trained."),
]
Only = Annotated[Literal["audio", "video"] | None, Option(help="Ignore the other stream.")]
Phrase = Annotated[
    bool, Option("--phrase", help="With --at, take the whole utterance there, and not one word.")
]
Threshold = Annotated[
    float | None,
    Option(min=0, max=1, help="The lowest probability to accept, in place of the fitted one."),
]


def load(model: Path, landmarks: str | None = None) -> "Recogniser":
    from protocat.recognition import Recogniser

    return Recogniser(model, landmarks)


def show(file: Path | str, prediction: "Prediction", as_json: bool) -> None:
    if as_json:
        print(json.dumps({"file": str(file)} | asdict(prediction)), flush=True)
        return
    ranking = ", ".join(f"{word} {probability:.0%}" for word, probability in prediction.top)
    print(
        f"{file} at {prediction.at:.2f} s: {prediction.word} ({ranking}; {prediction.modality})",
        flush=True,
    )
    for note in prediction.notes:
        print(f"  {note}")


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
def predict(
    model: Model,
    files: Files,
    at: Times = None,
    threshold: Threshold = None,
    top: Annotated[int, Option(min=1, help="How many words to list.")] = 3,
    own: Annotated[bool, Option("--own", help="Answer only with enrolled words.")] = False,
    phrase: Phrase = False,
    landmarks: Landmarks = None,
    only: Only = None,
    as_json: Json = False,
) -> None:
    """Name the word in each recording, or answer "unknown"."""
    from protocat.recognition.excerpts import time_for_each

    times = time_for_each(at or None, files)
    recogniser, failed = load(model, landmarks), False
    for file, time in zip(files, times, strict=True):
        try:
            show(file, recogniser.predict(file, time, threshold, top, only, own, phrase), as_json)
        except InputError as error:
            failed = True
            typer.echo(f"Error: {error}", err=True)
            if as_json:
                print(
                    json.dumps(
                        {"file": str(file), "word": None, "probability": None, "error": str(error)}
                    )
                )
    raise typer.Exit(failed)


@app.command()
def spot(
    model: Model,
    file: Annotated[str, Argument(help="A recording of any length, or - for standard input.")],
    sensitivity: Annotated[
        float, Option(min=0, max=1, help="Higher finds more words, with more false alarms.")
    ] = 0.5,
    threshold: Threshold = None,
    form: Annotated[
        Literal["text", "json", "srt", "vtt"],
        Option("--format", help="The last two are subtitles."),
    ] = "text",
    landmarks: Landmarks = None,
    only: Only = None,
    as_json: Json = False,
) -> None:
    """List the enrolled words in a long recording or a live stream, as they are said."""
    from protocat.recognition.spotting import subtitles

    if as_json and form in subtitles.FORMATS:
        raise typer.BadParameter(f"give --json or --format {form}, but not both")
    if file == "-" and (sys.stdin is None or sys.stdin.isatty()):
        raise InputError("-: nothing is piped in; try `arecord -f S16_LE -r 16000 | protocat spot`")
    source = sys.stdin.buffer if file == "-" else file
    hits = load(model, landmarks).spot(source, threshold, only, sensitivity)
    try:
        if form in subtitles.FORMATS:
            subtitles.write(hits, form, file)
        else:
            for hit in hits:
                show(file, hit, as_json or form == "json")
    except BrokenPipeError:  # the reader has had enough; Python would flush once more at its exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@app.command()
def serve(
    model: Model,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free one.")] = 7228,
    browser: Annotated[bool, Option(help="Open the page in your browser.")] = True,
    landmarks: Landmarks = None,
) -> None:
    """Open a local page on which to teach words and go live, with the camera and microphone."""
    from protocat.recognition.page import server

    server.serve(model, port, browser, landmarks)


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


@app.command()
def crop(
    file: Path,
    output: Annotated[Path, Option("--output", "-o", help=".npz for arrays, or .mp4 to watch.")],
    model: Annotated[Path | None, Option(help="Crop as this model does.")] = None,
    landmarks: Landmarks = None,
    only: Only = None,
    force: Annotated[
        bool, Option("--force", help="Replace a file that crop did not write, but never FILE.")
    ] = False,
) -> None:
    """Write the whole recording as a model sees it."""
    from protocat.media import crop_file
    from protocat.media.recording import Crop, Recording

    crop_file.destination(output, file, force)  # refuse before the slow part, as well as after it
    settings = load(model, landmarks).crop if model else Crop(landmarks=landmarks or "mesh")
    recording = Recording(file, settings, only, live=False)
    clip = recording.whole()
    crop_file.save(clip, output, file, force)
    notes = recording.notes
    if clip.video is not None and (unseen := int((~clip.seen).sum())):
        notes.append(f"{unseen} frames show no face, and are black")
    print(
        *notes, f"Wrote {output}: {clip.frames} frames of {' and '.join(clip.streams)}.", sep="\n"
    )

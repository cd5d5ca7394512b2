"""Commands that put a model to use."""

import json
import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from protocat.errors import InputError
from protocat.recognition.commands.options import (
    Files,
    Json,
    Landmarks,
    Model,
    Only,
    Phrase,
    Threshold,
    Times,
    load,
)

if TYPE_CHECKING:
    from protocat.recognition import Prediction

app = typer.Typer()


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
        raise InputError("-: nothing is piped in; try `arecord -r 16000 | protocat spot MODEL -`")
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

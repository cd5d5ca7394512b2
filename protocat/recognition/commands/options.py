"""The arguments and options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

if TYPE_CHECKING:
    from protocat.recognition import Recogniser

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

"""A user's corpus, as a table of files and words."""

import codecs
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import AfterValidator

from pipeline_steps.corpora.listed import Entry, Listed, ListedOptions
from pipeline_steps.corpora.manifest.sheet import read_sheet
from protocat.errors import InputError

SHEET = "clips.csv"


def known_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError("unknown encoding: give a name such as cp1252") from None
    return codecs.lookup(name).name


class ManifestOptions(ListedOptions):
    encoding: Annotated[str, AfterValidator(known_encoding)] | None = None  # if not Unicode


class Manifest(Listed):
    name, title, Options = "manifest", "Your own corpus", ManifestOptions
    layout = (
        f"Expected {SHEET} with the columns file and word, and optionally start, end, speaker "
        "and part."
    )
    listed_in = f"data/raw/manifest/{SHEET}"

    def shard_options(self) -> dict[str, Any]:
        return {"clip_frames": self.options.clip_frames}

    def entries(self) -> Iterable[Entry]:
        if not (path := self.raw / SHEET).is_file():
            raise InputError(f"{path}: is not there. {self.layout}")
        return read_sheet(path, self.options.encoding)

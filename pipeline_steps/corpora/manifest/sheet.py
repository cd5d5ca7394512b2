"""Reading clips.csv as spreadsheets save it. What could mean two things is refused."""

import csv
import difflib
import io
import json
import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from pipeline_steps.corpora.listed import Entry
from protocat.errors import InputError

COLUMNS = ("file", "word", "start", "end", "speaker", "part")
# To pass over a column of such a name would lose the user's times, speakers or parts in silence.
OTHER_NAMES = {name: name for name in COLUMNS[2:]} | {"begin": "start", "onset": "start"}
OTHER_NAMES |= {"stop": "end", "offset": "end", "talker": "speaker", "spk": "speaker"}
OTHER_NAMES |= dict.fromkeys(["split", "set", "subset", "partition"], "part")
SECONDS = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
THOUSANDS = re.compile(r"[1-9]\d{0,2}([,. '])\d{3}(?!\1)[.,]\d+")  # as in 1,234.5
CLOCK = re.compile(r"\d+:[0-5]\d:[0-5]\d(\.\d+)?|\d+:[0-5]\d\.\d+")  # 1:30 may be minutes or hours


def lines_of(path: Path, encoding: str | None) -> list[str]:
    data = path.read_bytes()
    is_marked = (unicode := json.detect_encoding(data)) != "utf-8"
    try:
        text = data.decode(unicode if is_marked else encoding or "utf-8")
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path}, line {len(data[: error.start + 1].splitlines())}: is not {error.encoding} "
            'text. Save it as "CSV UTF-8", or set `manifest.encoding`, for example to cp1252.'
        ) from None
    return io.StringIO(text, newline=None).readlines()


def names_in(cells: list[str]) -> list[str]:
    return [cell.replace("\ufeff", "").strip().casefold() for cell in cells]


def find_header(path: Path, lines: list[str]) -> tuple[int, str]:
    """Its index and its delimiter. Whatever is above it is a title."""
    for index, line in enumerate(lines):
        for delimiter in ",;\t|":
            if {"file", "word"} <= set(names_in(line.replace('"', "").split(delimiter))):
                return index, delimiter
    raise InputError(f"{path}, line 1: expected a header with the columns `file` and `word`")


def records(path: Path, lines: list[str]) -> Iterator[tuple[str, list[str]]]:
    """The header and each row that is not empty, with the place where it starts."""
    above, delimiter = find_header(path, lines)
    reader = csv.reader(lines[above:], delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        place = f"{path}, line {above + reader.line_num + 1}"
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error:
            raise InputError(f"{place}: a quotation mark is not closed at its cell's end") from None
        if any(cells):
            yield place, cells


def check_header(place: str, header: list[str]) -> None:
    for name in header:
        if name in COLUMNS and header.count(name) > 1:
            raise InputError(f"{place}: has two columns named `{name}`")
        first_word = re.split(r"[\W_]|time|id$", name)[0]
        for other in difflib.get_close_matches(first_word, OTHER_NAMES, 1, 0.85):
            if (meant := OTHER_NAMES[other]) not in header:
                raise InputError(
                    f"{place}: the column `{name}` would not be read. Rename it `{meant}` if it "
                    f"is that, and else `my {name}`."
                )


def seconds(place: str, column: str, cell: str) -> float | None:
    if not (text := unicodedata.normalize("NFKC", cell)):
        return None
    if grouped := THOUSANDS.fullmatch(text):
        text = text.replace(grouped[1], "")
    text = text.replace(",", ".")
    if not (SECONDS.fullmatch(text) or CLOCK.fullmatch(text)):
        raise InputError(
            f"{place}: `{column}` is {cell!r}; give seconds, such as 62.5, or a time such as "
            "0:01:02.5"
        )
    fields = reversed(text.split(":"))
    return round(sum(float(field) * 60**power for power, field in enumerate(fields)), 6)


def file_named(folder: Path, cell: str) -> str:
    """Windows writes backslashes, and macOS may store an accent apart from its letter."""
    name = cell.replace("\\", "/")
    spellings = (name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name))
    return next((other for other in spellings if os.path.isfile(folder / other)), name)


def read_sheet(path: Path, encoding: str | None = None) -> Iterator[Entry]:
    rows = records(path, lines_of(path, encoding))
    place, cells = next(rows)
    check_header(place, header := names_in(cells))
    for place, cells in rows:
        if names_in(cells) == header:  # of another table that was pasted below
            continue
        if any(cells[len(header) :]):
            raise InputError(
                f"{place}: has {len(cells)} cells, but the header has {len(header)}. Put quotation "
                "marks around any cell that holds the delimiter, such as a decimal comma."
            )
        row = dict.fromkeys(COLUMNS, "") | dict(zip(header, cells, strict=False))
        if not row["file"]:
            raise InputError(f"{place}: the cell for `file` is empty")
        for column in COLUMNS:
            if re.search(r"[\0-\x08\n-\x1f]", row[column]):  # as when a stray quote joins rows
                raise InputError(f"{place}: `{column}` holds a line break or a control character")
        start, end = (seconds(place, column, row[column]) for column in ("start", "end"))
        file = file_named(path.parent, row["file"])
        yield Entry(file, row["word"], start, end, row["speaker"], row["part"], place)

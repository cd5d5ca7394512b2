"""CSV, Markdown and LaTeX. Text stays text in each."""

import csv
import io
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",  # like a bracket, it would join the line break before it
    "±": r"$\pm$",
}
FORMULA = re.compile(r"\s*[=+\-@]")  # what a spreadsheet would work out


def one_line(text: str) -> str:
    return " ".join(text.splitlines())


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str]
    runs: list[str]  # behind each row

    def markdown(self) -> str:
        def plain(text: str) -> str:
            return re.sub(r"([\\`*_<>&|\[\]$~])", r"\\\1", one_line(text))

        rule = ["---"] + ["---:"] * (len(self.header) - 1)
        lines = [f"| {' | '.join(map(plain, row))} |" for row in [self.header, rule, *self.rows]]
        return (
            "\n\n".join([f"## {plain(self.title)}", "\n".join(lines), *map(plain, self.notes)])
            + "\n"
        )

    def latex(self) -> str:
        def plain(text: str) -> str:
            return one_line(text).translate(str.maketrans(LATEX))  # type: ignore[arg-type]

        header, *body = (" & ".join(map(plain, row)) + r" \\" for row in [self.header, *self.rows])
        lines = [
            r"\begin{table*}\centering\footnotesize",
            rf"\caption{{{plain(self.title.partition(': ')[2])}. {plain(' '.join(self.notes))}}}",
            rf"\begin{{tabular}}{{l{'r' * (len(self.header) - 1)}}}",
            *(r"\hline", header, r"\hline", *body, r"\hline"),
            r"\end{tabular}",
            r"\end{table*}",
        ]
        return "\n".join(lines) + "\n"


def cell_text(value: Any) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.2f}"
    return "" if value is None else str(value)


def csv_text(value: Any) -> str:
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else cell_text(value)


def write_csv(path: Path, rows: list[dict[str, Any]]) -> None:
    writer = csv.writer(buffer := io.StringIO(), lineterminator="\n")
    writer.writerows([*map(list, rows[:1]), *(map(csv_text, row.values()) for row in rows)])
    text = buffer.getvalue()
    # Excel takes a file for UTF-8 only if it starts with the mark.
    path.write_bytes(text.encode("ascii" if text.isascii() else "utf-8-sig"))


def write_layouts(stem: Path, tables: list[Table]) -> None:
    stem.with_suffix(".md").write_text("\n".join(t.markdown() for t in tables), encoding="utf-8")
    stem.with_suffix(".tex").write_text("\n".join(t.latex() for t in tables), encoding="utf-8")

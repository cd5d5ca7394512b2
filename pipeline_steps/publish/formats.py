"""CSV, Markdown and LaTeX. Text stays text in each."""

import csv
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
    "±": r"$\pm$",
}


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str]
    runs: list[str]  # behind each row

    def markdown(self) -> str:
        def plain(text: str) -> str:
            return re.sub(r"([\\`*_<>&|\[\]])", r"\\\1", text)

        rule = ["---"] + ["---:"] * (len(self.header) - 1)
        lines = [f"| {' | '.join(map(plain, row))} |" for row in [self.header, rule, *self.rows]]
        return (
            "\n\n".join([f"## {plain(self.title)}", "\n".join(lines), *map(plain, self.notes)])
            + "\n"
        )

    def latex(self) -> str:
        def plain(text: str) -> str:
            return text.translate(str.maketrans(LATEX))  # type: ignore[arg-type]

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


def csv_text(value: Any) -> str:
    return f"{value:.2f}" if isinstance(value, float) else "" if value is None else str(value)


def write_csv(path: Path, rows: list[dict[str, Any]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerows([*map(list, rows[:1]), *(map(csv_text, row.values()) for row in rows)])


def write_layouts(stem: Path, tables: list[Table]) -> None:
    stem.with_suffix(".md").write_text("\n".join(t.markdown() for t in tables), encoding="utf-8")
    stem.with_suffix(".tex").write_text("\n".join(t.latex() for t in tables), encoding="utf-8")

"""Tables as data, which print as Markdown or as LaTeX, and the numbers in them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from tabulate import tabulate

from shotlab.report.statistics import Estimate

SYMBOLS = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"±": r"$\pm$", "×": r"$\times$", "−": "$-$", "→": r"$\to$", "–": "--", "§": r"\S{}"}
    | {"α": r"$\alpha$", "σ": r"$\sigma$", "θ": r"$\theta$", "Δ": r"$\Delta$"}
    | {"†": r"\dag{}", "‡": r"\ddag{}", "¶": r"\P{}", ">": "$>$"}
)
MARKS = "†‡§¶"


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Bold:
    text: str


class Mean(str):
    """A mean as text, which knows over how many episodes it was taken."""

    episodes = 0


# Headings and cells are text or numbers, `Code`, `Bold`, or a tuple of those to be joined.
Row = dict[Any, Any]


class Table:
    """Its columns are the rows' keys, in the order in which they first appear.

    A mean of fewer episodes than another in its column gets a mark, and the table a note.
    """

    def __init__(self, rows: Iterable[Mapping[Any, Any]]) -> None:
        self.rows = list(rows)
        self.header = list(dict.fromkeys(name for row in self.rows for name in row))
        columns = ([_episodes(row.get(name)) for row in self.rows] for name in self.header)
        self._fewer = [[count * (count < max(column)) for count in column] for column in columns]
        counts = sorted({count for column in self._fewer for count in column if count})[::-1]
        self._marks = {
            n: MARKS[i % len(MARKS)] * (1 + i // len(MARKS)) for i, n in enumerate(counts)
        }

    def __bool__(self) -> bool:
        return bool(self.rows)

    def __str__(self) -> str:
        return self._printed(_markdown, "pipe")

    def without_empty_columns(self) -> Self:
        filled = {name for row in self.rows for name, cell in row.items() if cell}
        names = [name for name in self.header if name in filled]
        return type(self)({name: row.get(name) for name in names} for row in self.rows)

    @property
    def note(self) -> str:
        counts = ", ".join(f"{mark} {count:,}" for count, mark in self._marks.items())
        return counts and f"Over fewer episodes than others in its column: {counts}."

    def plain(self) -> str:
        return self._printed(_plain, "simple")

    def latex(self) -> str:
        """For pdflatex, with the booktabs package."""
        head, *body = (" & ".join(line) + r" \\" for line in self._lines(_latex))
        opening = rf"\begin{{tabular}}{{{'l' * len(self.header)}}}"
        lines = [opening, r"\toprule", head, r"\midrule", *body, r"\bottomrule"]
        if self.note:
            lines.append(rf"\multicolumn{{{len(self.header)}}}{{l}}{{{_latex(self.note)}}} \\")
        return "\n".join([*lines, r"\end{tabular}"]) + "\n"

    def _printed(self, form: Any, style: str) -> str:
        head, *body = self._lines(form)
        table = tabulate(body, head, style, disable_numparse=True) if body else "Not run."
        return f"{table}\n\n{self.note}" if self.note else table

    def _lines(self, form: Any) -> list[list[str]]:
        lines = [self.header]
        for row, counts in zip(self.rows, zip(*self._fewer, strict=True), strict=True):
            marks = (f" {self._marks[count]}" if count else None for count in counts)
            lines.append(
                [(row.get(name), mark) for name, mark in zip(self.header, marks, strict=True)]
            )
        return [["".join(map(form, _parts(cell))) for cell in line] for line in lines]


def _episodes(cell: object) -> int:
    texts = (part.text if isinstance(part, Bold) else part for part in _parts(cell))
    return next((text.episodes for text in texts if isinstance(text, Mean)), 0)


def _parts(cell: object) -> list[object]:
    if isinstance(cell, tuple):
        return [part for inner in cell for part in _parts(inner)]
    return [] if cell is None else [cell]


def _plain(part: object) -> str:
    return part.text if isinstance(part, Code | Bold) else str(part)


def _markdown(part: object) -> str:
    mark = {Code: "`", Bold: "**"}.get(type(part), "")
    return mark + _plain(part).replace("|", r"\|") + mark


def _latex(part: object) -> str:
    text = re.sub(r"^-(?=\d)", "−", _plain(part)).translate(SYMBOLS)
    command = {Code: "texttt", Bold: "textbf"}.get(type(part))
    return rf"\{command}{{{text}}}" if command else text


def interval(value: Estimate | None, sign: str = "", places: int = 2) -> str:
    """A mean and its interval. An exact property of one model has no interval."""
    if value is None:
        return "not run"
    if value.diverged:
        return divergence(value)
    mean, has_interval = f"{value.mean:{sign}z.{places}f}", value.episodes or value.seeds > 1
    text = Mean(f"{mean} ± {value.ci95:.{places}f}" if has_interval else mean)
    text.episodes = value.episodes
    return text


def divergence(value: Estimate | None) -> str:
    """Says on how many tasks a model diverged, if it did on any."""
    if not (value and value.diverged):
        return ""
    return f"diverged on {value.diverged:,} of {value.seeds * value.episodes:,} tasks"


def noted(cell: str, note: str) -> object:
    return (cell, " ", Bold(f"({note})")) if note else cell


def in_percent(metric: str) -> bool:
    """Whether it is an accuracy or a sparsity, of which more is better, and not an error."""
    return metric.startswith(("accuracy", "sparsity"))


def digits(metric: str) -> int:
    return 2 if in_percent(metric) or metric in ("gap", "mse_reduction") else 3

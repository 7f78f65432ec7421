"""Tables as data, which print as Markdown or as LaTeX, and the numbers in them."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from tabulate import tabulate

from shotlab.report.statistics import Estimate

SYMBOLS = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"±": r"$\pm$", "×": r"$\times$", "−": "$-$", "→": r"$\to$", "–": "--", "§": r"\S{}"}
    | {"α": r"$\alpha$", "σ": r"$\sigma$", "θ": r"$\theta$", "Δ": r"$\Delta$"}
)


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Bold:
    text: str


# Headings and cells are text or numbers, `Code`, `Bold`, or a tuple of those to be joined.
Row = dict[Any, Any]


class Table:
    """Its columns are the rows' keys, in the order in which they first appear."""

    def __init__(self, rows: Iterable[Mapping[Any, Any]]) -> None:
        self.rows = list(rows)
        self.header = list(dict.fromkeys(name for row in self.rows for name in row))

    def __bool__(self) -> bool:
        return bool(self.rows)

    def __str__(self) -> str:
        return self._printed(_markdown, "pipe")

    def plain(self) -> str:
        return self._printed(_plain, "simple")

    def latex(self) -> str:
        """For pdflatex, with the booktabs package."""
        head, *body = (" & ".join(line) + r" \\" for line in self._lines(_latex))
        opening = rf"\begin{{tabular}}{{{'l' * len(self.header)}}}"
        lines = [opening, r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]
        return "\n".join(lines) + "\n"

    def _printed(self, form: Any, style: str) -> str:
        head, *body = self._lines(form)
        return tabulate(body, head, style, disable_numparse=True) if body else "Not run."

    def _lines(self, form: Any) -> list[list[str]]:
        lines = [self.header, *([row.get(name) for name in self.header] for row in self.rows)]
        return [["".join(map(form, _parts(cell))) for cell in line] for line in lines]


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
    """An exact property of one model, which has no episodes, has no interval."""
    if value is None:
        return "not run"
    if not math.isfinite(value.mean):
        return "diverged"
    mean = f"{value.mean:{sign}z.{places}f}"
    return f"{mean} ± {value.ci95:.{places}f}" if value.episodes or value.seeds > 1 else mean


def noted(cell: str, note: str) -> object:
    return (cell, " ", Bold(f"({note})")) if note else cell


def in_percent(metric: str) -> bool:
    """Of these, more is better. The other metrics are errors."""
    return metric.startswith(("accuracy", "sparsity"))


def digits(metric: str) -> int:
    return 2 if in_percent(metric) else 3

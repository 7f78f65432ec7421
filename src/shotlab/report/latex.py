"""Tables as LaTeX, for pdflatex with the booktabs package."""

import re
from collections.abc import Sequence

SYMBOLS = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"±": r"$\pm$", "×": r"$\times$", "−": "$-$", "→": r"$\to$", "–": "--", "§": r"\S{}"}
    | {"α": r"$\alpha$", "σ": r"$\sigma$", "θ": r"$\theta$", "Δ": r"$\Delta$"}
)


def latex(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Cells may hold Markdown's code and bold."""
    head, *body = (" & ".join(map(_cell, row)) + r" \\" for row in [header, *rows])
    opening = rf"\begin{{tabular}}{{{'l' * len(header)}}}"
    lines = [opening, r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]
    return "\n".join(lines) + "\n"


def from_markdown(table: str) -> str:
    """For a table that `cells.markdown` made."""
    header, _, *rows = (line.strip("|").split("|") for line in table.splitlines())
    return latex(header, rows)


def _cell(text: str) -> str:
    text = re.sub(r"^-(?=\d)", "−", text.strip()).translate(SYMBOLS)
    text = re.sub(r"`(.+?)`", r"\\texttt{\1}", text)
    return re.sub(r"\*\*(.+?)\*\*", r"\\textbf{\1}", text)

"""Markdown tables, and the numbers in them."""

import math
from collections.abc import Sequence

import pandas as pd

from shotlab.evaluation.statistics import Estimate


def markdown(rows: Sequence[dict[str, object]]) -> str:
    if not rows:
        return "Not run."
    return pd.DataFrame(rows).fillna("").to_markdown(index=False, disable_numparse=True)


def interval(value: Estimate | None, sign: str = "", places: int = 2) -> str:
    """An exact property of one model, which has no episodes, has no interval."""
    if value is None:
        return "not run"
    if not math.isfinite(value.mean):
        return "diverged"
    mean = f"{value.mean:{sign}z.{places}f}"
    return f"{mean} ± {value.ci95:.{places}f}" if value.episodes or value.seeds > 1 else mean


def noted(cell: str, note: str) -> str:
    return f"{cell} **({note})**" if note else cell


def digits(metric: str) -> int:
    return 2 if metric in ("accuracy", "sparsity") else 3

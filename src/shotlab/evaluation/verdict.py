"""The rule that turns a measured effect and a paper's into a verdict."""

import math

from shotlab.evaluation.statistics import Estimate


def verdict(measured: Estimate | None, paper: float | None) -> str:
    """Positive effects favour the paper's method. `paper` is None for a gain without a figure."""
    if measured is None:
        return "not run"
    if not math.isfinite(measured.ci95):  # A model diverged on some task.
        return "inconclusive"
    if paper is not None and paper <= 0:
        return "consistent" if measured.low <= paper <= measured.high else "differs"
    if measured.high < 0:
        return "contradicted"
    if paper is not None and measured.high < paper:
        return "smaller" if measured.low > 0 else "no effect"
    return "supported" if measured.low > 0 else "inconclusive"

"""The rule that turns a measured effect and a paper's into a verdict."""

import math
from dataclasses import replace

from shotlab.report.statistics import Estimate

LEAST_SEEDS, MOST_SEEDS = 3, 100


def verdict(
    measured: Estimate | None, paper: float | None, margin: float, checked: bool = True
) -> str:
    """Positive effects favour the method, and `margin` is the smallest that matters.

    `paper` is None for a gain without a figure. `checked` says that no check failed.
    """
    if measured is None:
        return "not run"
    if not checked:
        return "not tested"
    if measured.seeds < LEAST_SEEDS:
        return "provisional"
    if not math.isfinite(measured.ci95):  # A model diverged on some task.
        return "inconclusive"
    if paper is not None and paper < margin:
        return "consistent" if measured.low <= paper <= measured.high else "differs"
    short = paper is not None and measured.high < paper
    if measured.high < -margin:
        return "contradicted"
    if measured.low > 0:
        return "smaller" if short else "supported"
    if measured.high < margin:
        return "no effect"
    return "less than claimed" if short else "inconclusive"


def seeds_to_decide(measured: Estimate, paper: float | None, margin: float) -> int | None:
    """How many more seeds would end `inconclusive`, if the mean and the spread stayed as they are.

    None if no number within reach would: the episodes' share of the interval may be too wide.
    """
    for seeds in range(measured.seeds, MOST_SEEDS + 1):
        expected = replace(measured, ci95=measured.half_width(seeds))
        if verdict(expected, paper, margin) != "inconclusive":
            return seeds - measured.seeds
    return None

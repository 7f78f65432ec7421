"""What was measured of a claim and of its checks, and the verdict that follows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from shotlab.evaluation.claim import Check, Claim
from shotlab.report.results import Results, Setting
from shotlab.report.statistics import Estimate

LEAST_SEEDS, MOST_SEEDS = 3, 100


@dataclass(frozen=True)
class Checked:
    check: Check
    value: float | None

    @property
    def passed(self) -> bool:
        return self.value is not None and self.value > self.check.least

    @property
    def shown(self) -> str:
        return "not measured" if self.value is None else f"{self.value:{self.check.form}}"


@dataclass(frozen=True)
class Finding:
    """`among` is the number of claims that it is corrected for."""

    claim: Claim
    setting: Setting
    paper: float | None
    measured: Estimate | None
    note: str = ""
    checks: Sequence[Checked] = ()
    among: int = 1

    @property
    def primary(self) -> bool:
        return (self.setting.way, self.setting.shot) in self.claim.primary

    @property
    def failed(self) -> list[str]:
        return [one.check.name for one in self.checks if not one.passed]

    @property
    def judged(self) -> Estimate | None:
        """The effect, with the interval that decides."""
        return self.measured and self.measured.one_of(self.among)

    @property
    def verdict(self) -> str:
        return verdict(self.judged, self.paper, self.claim.margin, not self.failed)

    @property
    def more_seeds(self) -> int | None:
        if self.judged and self.verdict == "inconclusive":
            return seeds_to_decide(self.judged, self.paper, self.claim.margin)
        return None


def findings_of(claims: Sequence[Claim], results: Results) -> list[Finding]:
    """One finding for each task of each of a paper's claims."""
    found = [one for claim in claims for one in _measured(claim, results)]
    primary = sum(one.primary for one in found)
    return [replace(one, among=primary) if one.primary else one for one in found]


def _measured(claim: Claim, results: Results) -> Iterator[Finding]:
    dataset = results.dataset_for(claim.dataset or results.lab.datasets[0], claim.method)
    tasks = claim.published or {one[1:3]: None for one in results.settings(dataset, claim.method)}
    for (way, shot), figure in tasks.items():
        setting = Setting(dataset, way, shot, claim.metric)
        effect = (claim.effect or _difference)(results, setting, claim)
        note = claim.note(results, setting, claim) if claim.note else ""
        checks = [checked(check, results, setting) for check in claim.checks]
        yield Finding(claim, setting, figure, effect, note, checks)


def _difference(results: Results, setting: Setting, claim: Claim) -> Estimate | None:
    return results.difference(setting, claim.method, claim.baseline)


def checked(check: Check, results: Results, setting: Setting) -> Checked:
    values = check.measure(results, setting)
    return Checked(check, fmean(values) if len(values) else None)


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

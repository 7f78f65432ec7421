"""What was measured of a claim and of its checks, and the verdict that follows."""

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
        return verdict(self.judged, self.claim.margin, not self.failed)

    @property
    def against_paper(self) -> str:
        return "" if self.failed else against_paper(self.judged, self.paper)

    @property
    def more_seeds(self) -> int | None:
        if self.judged and self.verdict == "unclear":
            return seeds_to_decide(self.judged, self.claim.margin)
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


def verdict(measured: Estimate | None, margin: float, checked: bool = True) -> str:
    """What was measured, in a word. A positive effect favours the method.

    `margin` is the smallest effect that matters, and `checked` says that no check failed.
    """
    if measured is None:
        return "not run"
    if not checked:
        return "not tested"
    if measured.seeds < LEAST_SEEDS:
        return "provisional"
    if measured.diverged:
        return "unclear"
    if -margin < measured.low and measured.high < margin:
        return "negligible"
    return "gain" if measured.low > 0 else "loss" if measured.high < 0 else "unclear"


def against_paper(measured: Estimate | None, paper: float | None) -> str:
    """How the measured effect stands to the published one, or nothing if they do not compare."""
    if measured is None or paper is None or measured.diverged or measured.of_medians:
        return ""
    return "lower" if measured.high < paper else "higher" if measured.low > paper else "agrees"


def seeds_to_decide(measured: Estimate, margin: float) -> int | None:
    """How many more seeds would end `unclear`, if the mean and the spread stayed as they are.

    None if no number within reach would: the episodes' share of the interval may be too wide.
    """
    for seeds in range(measured.seeds, MOST_SEEDS + 1):
        if verdict(replace(measured, ci95=measured.half_width(seeds)), margin) != "unclear":
            return seeds - measured.seeds
    return None

"""A paper's claim, and what was measured of it."""

from dataclasses import dataclass

from shotlab.evaluation.statistics import Estimate
from shotlab.evaluation.verdict import verdict
from shotlab.report.book import Setting
from shotlab.report.cells import digits, interval, markdown, noted

ANSWERS = ("Holds", "Holds in part", "Does not hold", "Too close to tell")


@dataclass(frozen=True)
class Claim:
    """`method` beats `baseline`, on the paper's `dataset`.

    With `also_none`, the claim includes that there is no gain where the paper has none.
    """

    name: str
    words: str
    source: str
    dataset: str
    method: str
    baseline: str
    also_none: bool = False


@dataclass(frozen=True)
class Finding:
    claim: Claim
    setting: Setting
    paper: float | None
    measured: Estimate | None
    note: str = ""

    @property
    def verdict(self) -> str:
        return verdict(self.measured, self.paper)

    @property
    def promised(self) -> bool:
        """Whether the paper has a gain on this task."""
        return self.paper is None or self.paper > 0


def in_words(findings: list[Finding]) -> str:
    """Each claim that was run, under its answer over all tasks of a data set."""
    claims: dict[str, list[Finding]] = {}
    for finding in findings:
        if finding.measured and (finding.promised or finding.claim.also_none):
            claim = f"{finding.claim.words}, on {finding.setting.dataset}"
            claims.setdefault(claim, []).append(finding)
    return "\n".join(
        f"- **{answer}.** {'. '.join(some)}."
        for answer in ANSWERS
        if (some := [claim for claim, found in claims.items() if _answer(found) == answer])
    )


def _answer(findings: list[Finding]) -> str:
    holds, in_part, fails, unsettled = ANSWERS
    verdicts = {one.verdict for one in findings if one.promised}
    unexpected = any(one.measured and one.measured.low > 0 for one in findings if not one.promised)
    if verdicts <= {"supported"} and not unexpected:
        return holds
    if verdicts & {"supported", "smaller"}:
        return in_part
    return unsettled if verdicts == {"inconclusive"} else fails


def table(findings: list[Finding]) -> str:
    def row(finding: Finding) -> dict[str, object]:
        places, paper = digits(finding.setting.metric), finding.paper
        return {
            "Claim": f"{finding.claim.words} ({finding.claim.source})",
            "Data set": finding.setting.dataset,
            "Task": finding.setting.task,
            "Published": "a gain" if paper is None else f"{paper:+.{places}f}",
            "Measured": noted(interval(finding.measured, "+", places), finding.note),
            "Verdict": f"**{finding.verdict}**",
        }

    return markdown([row(finding) for finding in findings])

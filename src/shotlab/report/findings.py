"""A paper's claim, and what was measured of it."""

from dataclasses import dataclass

from shotlab.evaluation.statistics import Estimate
from shotlab.evaluation.verdict import verdict
from shotlab.report.book import Setting
from shotlab.report.cells import digits, interval, markdown, noted


@dataclass(frozen=True)
class Claim:
    """`method` beats `baseline`, on the paper's `dataset`."""

    name: str
    words: str
    source: str
    dataset: str
    method: str
    baseline: str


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

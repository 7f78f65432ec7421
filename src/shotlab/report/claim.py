"""A claim, the checks that its treatment took effect, and what was measured of it."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

from shotlab.report.results import Results, Setting
from shotlab.report.statistics import Estimate
from shotlab.report.verdict import seeds_to_decide, verdict

# A way and a shot.
Task = tuple[int, int]


@dataclass(frozen=True)
class Check:
    """It passes if the mean of what `measure` gives, one value a seed, is above `least`.

    What was not measured fails. `words` say what it is, and `form` is its value's format.
    """

    name: str
    words: str
    least: float
    measure: Callable[[Results, Setting], Sequence[float]]
    form: str = ".1%"

    def on(self, results: Results, setting: Setting) -> "Checked":
        values = self.measure(results, setting)
        return Checked(self, fmean(values) if len(values) else None)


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
class Claim:
    """`method` beats `baseline` on `dataset`, which by default is the lab's first.

    `published` has a paper's effect by task, or None for a gain without a figure. With nothing
    published, the claim is judged on every task that was scored. `margin` is the smallest effect
    that matters. On the `primary` tasks it is corrected for the paper's number of those.
    """

    name: str
    words: str
    method: str
    baseline: str
    dataset: str = ""
    source: str = ""
    published: Mapping[Task, float | None] = field(default_factory=dict)
    metric: str = "accuracy"
    margin: float = 0.5
    primary: Collection[Task] = ()
    checks: Sequence[Check] = ()

    def effect(self, results: Results, setting: Setting) -> Estimate | None:
        """Positive where it favours the method."""
        return results.difference(setting, self.method, self.baseline)

    def note(self, results: Results, setting: Setting) -> str:
        return ""

    def settings(self, results: Results) -> Iterator[tuple[Setting, float | None]]:
        dataset = results.dataset_for(self.dataset or results.lab.datasets[0])
        scored = {(one.way, one.shot): None for one in results.settings(dataset)}
        for (way, shot), figure in (self.published or scored).items():
            yield Setting(dataset, way, shot, self.metric), figure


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
    """One for each task of each of a paper's claims."""
    found = [
        Finding(
            claim,
            setting,
            figure,
            claim.effect(results, setting),
            claim.note(results, setting),
            [check.on(results, setting) for check in claim.checks],
        )
        for claim in claims
        for setting, figure in claim.settings(results)
    ]
    primary = sum(one.primary for one in found)
    return [replace(one, among=primary) if one.primary else one for one in found]

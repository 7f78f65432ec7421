"""What a paper brings to the lab."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from shotlab.core.lab import Lab
from shotlab.core.step import Step
from shotlab.report.claim import Claim, Task
from shotlab.report.results import Results


class Published(NamedTuple):
    """A method's accuracies in print. `source` names the network and the authors."""

    accuracy: Mapping[Task, float]
    source: str

    def on(self, tasks: Sequence[Task]) -> str:
        figures = [f"{self.accuracy[task]:g}" if task in self.accuracy else "–" for task in tasks]
        return f"{' / '.join(figures)} ({self.source})" if self.accuracy.keys() & {*tasks} else ""


def five_way(one_shot: float, five_shot: float, source: str) -> Published:
    return Published({(5, 1): one_shot, (5, 5): five_shot}, source)


@dataclass(frozen=True)
class Paper:
    """`steps` are its last stages. The others follow from what those need.

    `sections` has the types of its parts of params.yaml, and `empty` what dvc.yaml takes for those
    that are absent. `problems` finds what is wrong beyond any one step. `report` is a package with
    its `section.md.jinja`, and any of `figures(results)` and `headline(results)`. Without one it
    gets a plain section. A method of the `catalogue` brings the leaderboard into the report, which
    shows what is `published`, by data set and method.
    """

    name: str
    title: str
    steps: Sequence[Callable[[Lab], Step]]
    sections: Mapping[str, Any] = field(default_factory=dict)
    claims: Sequence[Claim] = ()
    problems: Callable[[Lab], Iterable[str]] = lambda _: ()
    empty: Mapping[str, Any] = field(default_factory=dict)
    results: type[Results] = Results
    report: str = ""
    catalogue: bool = False
    published: Mapping[tuple[str, str], Published] = field(default_factory=dict)

    def claims_in(self, lab: Lab) -> Sequence[Claim]:
        return self.claims

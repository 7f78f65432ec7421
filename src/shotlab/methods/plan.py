"""The stage graph, walked back from the listed methods.

dvc.yaml, the check of the parameters, `shotlab estimate` and the report all come from here.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import product
from typing import Any

from shotlab.core.lab import ABSENT, Lab
from shotlab.core.step import Step
from shotlab.methods.paper import Paper
from shotlab.methods.table import PAPERS
from shotlab.report.results import Results

# The lab that dvc.yaml is written from.
PLACEHOLDERS: Any = {
    "profile": "${item.p}",
    "datasets": ["${datasets[0]}"],
    "seeds": ["${seeds[0]}"],
}


def walk(
    steps: Iterable[Step], follow: Callable[[Step], Sequence[Step]], key: Callable[[Step], str]
) -> list[Step]:
    """Each step once, after all that it leads to."""
    found: dict[str, Step] = {}

    def visit(step: Step) -> None:
        if key(step) not in found:
            for earlier in follow(step):
                visit(earlier)
            found[key(step)] = step

    for step in steps:
        visit(step)
    return list(found.values())


def stages() -> list[Step]:
    """Every stage that a lab can have, with DVC's placeholders for its cell."""
    lab = Lab.model_construct(**PLACEHOLDERS)

    def template(step: Step) -> Step:
        cell: Any = {axis: f"${{item.{axis}}}" for axis in step.over}
        return step.elsewhere(lab, cell.get("d", ""), cell.get("s"), cell.get("m", ""))

    last = (template(make(lab)) for paper in PAPERS for make in paper.steps)
    return walk(last, lambda step: [*map(template, step.needs())], lambda step: step.stage)


def cells(stage: Step, lab: Lab) -> list[Step] | None:
    """Its matrix under these parameters, or None if they lack one of its axes."""
    empty = lab.model_copy(update={"values": {k: v for p in PAPERS for k, v in p.empty.items()}})

    def value(written: str) -> Any:
        if not written.startswith("${"):
            return written
        return lab.at(name := written[2:-1], {} if name == "own_data" else empty.at(name, ABSENT))

    axes = {n: value(v) if isinstance(v, str) else [*map(value, v)] for n, v in stage.over.items()}
    if ABSENT in axes.values():
        return None
    chosen = (dict(zip(axes, cell, strict=True)) for cell in product(*axes.values()))
    return [
        stage.elsewhere(lab, one.get("d", ""), one.get("s"), one.get("m", "")) for one in chosen
    ]


class Plan:
    """`steps` are those that the listed methods need. A shared one is the first paper's."""

    def __init__(self, lab: Lab) -> None:
        self.lab, self.papers = lab, PAPERS
        self.steps: list[Step] = []
        self.by_paper: dict[str, list[Step]] = {}
        for paper in PAPERS:
            wanted = [*self.steps, *(step for step in self.last_steps(paper) if step.wanted)]
            steps = walk(wanted, lambda step: step.uses(), lambda step: step.address)
            self.by_paper[paper.name], self.steps = steps[len(self.steps) :], steps

    def last_steps(self, paper: Paper) -> Iterator[Step]:
        for make in paper.steps:
            yield from cells(make(self.lab), self.lab) or []

    @cached_property
    def results(self) -> dict[type[Results], Results]:
        """Papers with one kind of results share them, so their methods can be compared."""
        kinds: list[type[Results]] = [Results, *(paper.results for paper in PAPERS)]
        return {
            kind: kind(
                self.lab, [s for p in PAPERS if p.results is kind for s in self.by_paper[p.name]]
            )
            for kind in dict.fromkeys(kinds)
        }

    def results_of(self, paper: Paper | None = None) -> Results:
        return self.results[paper.results if paper else Results]

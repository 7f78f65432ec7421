"""Parameters that cannot work, alone, together or with the data."""

import logging
from collections import Counter
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path

from pydantic import create_model

from shotlab.core.config import Params
from shotlab.core.draws import Counts
from shotlab.core.lab import PARAMS, Lab, Shared
from shotlab.core.method import Scoring
from shotlab.core.params_file import explained
from shotlab.core.step import Download
from shotlab.datasets.table import DATASETS
from shotlab.methods.plan import Plan, stages
from shotlab.methods.table import PAPERS

log = logging.getLogger(__name__)


def load_plan(path: Path = PARAMS) -> Plan:
    check_sections(lab := Lab.read(path))
    for problems in (_datasets, *(paper.problems for paper in PAPERS)):
        for problem in problems(lab):
            raise lab.error(problem)
    for problem in _names(plan := Plan(lab)):
        raise lab.error(problem)
    for step in plan.steps:
        step.check()
    return plan


def check_sections(lab: Lab) -> None:
    """Each that is there, used or not, and that there are no others."""
    sections = {name: (kind, None) for paper in PAPERS for name, kind in paper.sections.items()}
    whole: type[Params] = create_model("Whole", __base__=Shared, **sections)  # type: ignore[call-overload]
    with explained(lab.path, whole):
        whole.model_validate(lab.values)


def check_episodes(plan: Plan) -> dict[str, Counts]:
    """Refuse any episode that a step would draw and the data cannot fill."""
    steps = [step for step in plan.steps if step.data]
    counts = {name: _counts(plan.lab, name) for name in {step.dataset for step in steps}}
    for step in steps:
        step.check_episodes(counts[step.dataset])
    return counts


def taken_names() -> set[str]:
    """Those of the data sets, and of the folders beside theirs."""
    folders = (
        name for stage in stages() for name in (stage.dataset, stage.branch.partition("/")[0])
    )
    return {*DATASETS, *folders}


def _counts(lab: Lab, dataset: str) -> Counts:
    if (own := lab.own_data.get(dataset)) is None:
        return DATASETS[dataset].counts
    from shotlab.pipeline.own_data.images import class_counts

    return class_counts(own)


def _datasets(lab: Lab) -> Iterator[str]:
    for name in lab.own_data:
        if name in taken_names():
            yield f"own_data.{name} has a name that the pipeline uses. Rename it."
        if name not in lab.data:
            yield f"own_data has {name}, which has no entry under data. Add one."
    known = [*DATASETS, *lab.own_data]
    lists = [str(stage.over["d"])[2:-1] for stage in stages() if stage.data is stage]
    for place in [*lists, "data"]:
        for name in lab.at(place, []):
            if name not in (known if place in lists else [*known, *taken_names()]):
                yield f"{place} has {name}. Give one of {', '.join(known)}, or add it to own_data."
            if name not in lab.data:
                yield f"{place} lists {name}, which has no entry under data. Add one."


def _names(plan: Plan) -> Iterator[str]:
    """Each listed method is scored once."""
    lab, scorings = (
        plan.lab,
        [s for p in PAPERS for s in plan.last_steps(p) if isinstance(s, Scoring)],
    )
    scored = Counter((s.data.address, m.name) for s in scorings if s.data for m in s.methods)
    for (_, name), count in scored.items():
        if count > len(lab.seeds):
            yield f"two methods are named {name}. Rename one."
    for dataset in lab.datasets:
        for name in (listed := lab.methods_on(dataset)):
            if listed.count(name) > 1:
                yield f"{name} is in two lists under methods. Keep it in one."
            if (Download(lab, dataset).address, name) not in scored:
                offered = {m.name for s in scorings for m in s.offered()} - {name}
                near = "".join(f" Did you mean {m}?" for m in get_close_matches(name, offered, 1))
                yield (
                    f"methods lists {name}, which is no method.{near}\n"
                    "Correct the name, or describe it under evaluate.learners, ablate or heads."
                )
    for name, entry in lab.at("claims", {}).items():
        dataset = entry.get("dataset") or lab.datasets[0]
        for method in (entry["method"], entry["baseline"]):
            if (Download(lab, dataset).address, method) not in scored:
                yield (
                    f"claims.{name} names {method}, which is not scored on {dataset} with the "
                    "episodes under evaluate.\nName a listed method or a plug-in."
                )
    for name in lab.also.methods:
        if name not in {method for _, method in scored}:
            yield f"also_score.methods has {name}, which is not scored. List it, or take it out."
    known = {method.name for step in scorings for method in step.offered()}
    known |= {*lab.values, *lab.at("ablate", {})}  # Described, although not listed.
    if unused := [name for name in lab.at("evaluate.learners", {}) if name not in known]:
        log.warning("No listed method is named %s, so evaluate.learners has it in vain.", unused[0])

"""Parameters that cannot work: alone, together, or with the data."""

import logging
from collections.abc import Iterator
from pathlib import Path

from pydantic import create_model

from shotlab.core.config import Name, Params, flattened
from shotlab.core.draws import Counts, Draw
from shotlab.core.lab import PARAMS, ClaimEntry, Lab, Shared
from shotlab.core.layout import Layout
from shotlab.core.params_file import explained
from shotlab.core.storage import record_at
from shotlab.datasets.table import DATASETS
from shotlab.evaluation.params import AlsoParams, EvaluateParams
from shotlab.pipeline import registry
from shotlab.pipeline.plan import Stage, stages_of
from shotlab.training.recipe import Run

log = logging.getLogger(__name__)

SECTIONS = {"evaluate": EvaluateParams, "also_score": AlsoParams, "claims": dict[Name, ClaimEntry]}
# Folders of results/PROFILE/, which a data set's would be mixed up with.
FOLDERS = {"best", "best_single", "bsmall", "bsmall_variants", "heads", "layers", "planted"}
FOLDERS |= {"plugins", "protonet", "settings", "sinusoid", "trained"}


def load_plan(path: Path = PARAMS) -> list[Stage]:
    """The stages that this file needs, once its parameters have been checked."""
    return checked_plan(Lab.read(path))


def checked_plan(lab: Lab) -> list[Stage]:
    for problem in _of_datasets(lab):
        raise lab.error(problem)
    check_sections(lab)
    if not (stages := stages_of(lab)):
        raise lab.error("no method is listed. Name one under methods.main, such as resnet12.")
    for problem in _of_methods(lab, stages):
        raise lab.error(problem)
    return stages


def check_sections(lab: Lab) -> None:
    """Validate each section that is there, used or not, and refuse any other."""
    known = SECTIONS | registry.sections(lab)
    fields = {name: (kind, None) for name, kind in known.items() if name not in Shared.model_fields}
    whole: type[Params] = create_model("Whole", __base__=Shared, **fields)  # type: ignore[call-overload]
    with explained(lab.path, whole):
        whole.model_validate(lab.values)


def check_episodes(stages: list[Stage]) -> dict[str, Counts]:
    """Refuse any episode that a stage would draw and the data cannot fill. Returns the counts."""
    counts = {s.dataset: _counts(s.lab, s.dataset) for s in stages if s.script == "download"}
    for stage in stages:
        for draw in draws_of(stage):
            dataset = draw.dataset or stage.dataset
            draw.check(dataset, counts[dataset])
    return counts


def check_against_downloads(stage: Stage) -> None:
    """Refuse its episodes if the images that were read cannot fill them. A copy may lack some."""
    for draw in draws_of(stage):
        dataset, lab = draw.dataset or stage.dataset, stage.lab
        if record := record_at(Layout(lab.profile, dataset, root=lab.root).record("download")):
            draw.check(dataset, record["counts"])


def draws_of(stage: Stage) -> Iterator[Draw]:
    for run in _as_tried(stage):
        yield from run.recipe.draws(run)
    for scoring in stage.scorings:
        yield from scoring.method.draws(scoring)


def _as_tried(stage: Stage) -> Iterator[Run]:
    """Its run or, for a study, that run with each parameter at each end of its range."""
    if stage.run and stage.script == "train":
        yield stage.run
    elif run := stage.run:
        study = run.study_params
        for values in study.extremes:
            with explained(run.lab.path, type(run.params), f"{study.place}.space"):
                run.params.changed(values)
            yield run.trying(values)


def _counts(lab: Lab, dataset: str) -> Counts:
    if (own := lab.own_data.get(dataset)) is None:
        return DATASETS[dataset].counts
    from shotlab.pipeline.own_data.images import class_counts

    return class_counts(own)


def _of_datasets(lab: Lab) -> Iterator[str]:
    for name in lab.own_data:
        if name in DATASETS or name in FOLDERS:
            yield f"own_data.{name} has a name that the pipeline uses. Rename it."
    known, also, first = [*DATASETS, *lab.own_data], lab.also, lab.datasets[0]
    lists = {"datasets": lab.datasets, "also_score.datasets": also.datasets}
    for place, names in (lists | {"own_data": [*lab.own_data], "data": [*lab.data]}).items():
        for name in names:
            if name not in known:
                yield f"{place} has {name}. Give one of {', '.join(known)}, or add it to own_data."
            if name not in lab.data:
                yield f"{place} lists {name}, which has no entry under data. Add one."
    if also.ways and lab.protocol.way in also.ways:
        yield f"also_score.ways has {lab.protocol.way}, which is evaluate.way. Take it out."
    for name in also.datasets:
        if name == first:
            yield f"also_score.datasets has {name}, which the methods are trained on. Take it out."
        if lab.data[name].size != (size := lab.data[first].size):
            yield f"The methods are trained on {size} px images. Set data.{name}.size to {size}."


def _of_methods(lab: Lab, stages: list[Stage]) -> Iterator[str]:
    scorings = [scoring for stage in stages for scoring in stage.scorings]
    for stage in stages:
        for run in _as_tried(stage):
            _ = run.recorded_params  # Reading the parameters checks them.
        if stage.run and stage.script == "tune":
            yield from stage.run.study_params.problems(flattened(stage.run.params.model_dump()))
    for scoring in scorings:
        yield from scoring.method.problems(scoring)
    usual = {(one.dataset, one.method.name) for one in scorings if not one.method.protocol}
    for name, claim in lab.section("claims", SECTIONS["claims"]).items():
        for method in (claim.method, claim.baseline):
            if (dataset := claim.dataset or lab.datasets[0], method) not in usual:
                yield (
                    f"claims.{name} names {method}, which is not scored on {dataset} with the "
                    "episodes under evaluate.\nName a listed method or a plug-in."
                )
    for name in lab.also.methods:
        if name not in {method for _, method in usual}:
            yield f"also_score.methods has {name}, which is not scored. List it, or take it out."
    known = {*(one.name for one in registry.offered(lab)), *lab.values, *lab.at("ablate", {})}
    if unused := [name for name in lab.at("evaluate.learners", {}) if name not in known]:
        log.warning("No listed method is named %s, so evaluate.learners has it in vain.", unused[0])

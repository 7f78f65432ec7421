"""Parameters that cannot work together. Every stage checks all of them."""

from collections.abc import Iterator
from pathlib import Path

from shotlab.config import Params, flattened
from shotlab.errors import ShotlabError
from shotlab.metadapt.controllers.params import ControllerParams
from shotlab.metadapt.search.params import SearchParams
from shotlab.pipeline.bsmall import checks as bsmall
from shotlab.pipeline.episode_checks import place_of, searches_on
from shotlab.pipeline.names import BEST, BUILT_IN, SINUSOID, TAKEN
from shotlab.pipeline.params import TRANSFERRED, LearnerParams, Project
from shotlab.pipeline.params_file import explained, parse_project
from shotlab.pipeline.plugins import checks as plugins
from shotlab.pipeline.tuning.params import StudyParams
from shotlab.pretraining.params import PretrainParams

RESERVED = {"pretrain", "search", "controllers", "evaluate", "scores", TRANSFERRED}


def load_project(path: Path) -> Project:
    project = parse_project(path)
    for check in (
        _datasets,
        _lists,
        _searches,
        _learners,
        _studies,
        _best,
        plugins.problems,
        bsmall.problems,
    ):
        for problem in check(project, path):
            raise ShotlabError(f"{path}: {problem}")
    return project


def _datasets(project: Project, path: Path) -> Iterator[str]:
    for name in project.own_data:
        if name in TAKEN:
            yield f"own_data.{name} has a name that the pipeline uses. Rename it."
        if name not in project.data:
            yield f"own_data has {name}, which has no entry under data. Add one."
    known = [*BUILT_IN, *project.own_data]
    places = {
        "datasets": project.datasets,
        "data": [name for name in project.data if name != SINUSOID],
        "bsmall.datasets": project.bsmall.datasets,
        "bsmall.settings": [name for name in project.bsmall.settings if name != SINUSOID],
    }
    for place, names in places.items():
        for name in names:
            if name not in known:
                yield f"{place} has {name}. Give one of {', '.join(known)}, or add it to own_data."
    for dataset in project.datasets:
        if dataset not in project.data:
            yield f"datasets lists {dataset}, which has no entry under data. Add one."
    for dataset in project.transfer.datasets:
        if dataset not in project.datasets[1:]:
            yield (
                f"transfer.datasets lists {dataset}, which is not in datasets after the first.\n"
                "Take it out of transfer.datasets, or add it to datasets."
            )


def _lists(project: Project, path: Path) -> Iterator[str]:
    methods = project.methods_on(project.datasets[0])
    for method in methods:
        if methods.count(method) > 1:
            yield f"{method} is in two lists under methods. Keep it in one."
    for method in project.methods.trained:
        if method in RESERVED:
            yield f"an ablation cannot be named {method}, which the pipeline uses. Rename it."
        if method not in project.ablate:
            yield f"methods lists {method}, but ablate has only {', '.join(project.ablate)}."
    for method in project.methods.main + project.methods.first_dataset:
        if project.learner(method).model == "own" and not project.plugins.kind(method):
            yield (
                f"methods lists {method}, and evaluate.learners names no model for it.\n"
                "Correct the name, or add an entry there."
            )
    for method, learner in project.evaluate.learners.items():
        if learner.model == "own" and method not in {
            *project.ablate,
            *project.plugins.names,
            BEST,
            TRANSFERRED,
        }:
            yield (
                f"evaluate.learners.{method} names no model, and there is no such ablation.\n"
                "Correct the name, or give it a model."
            )


def _searches(project: Project, path: Path) -> Iterator[str]:
    for dataset in project.data:
        with explained(path, PretrainParams, f"data.{dataset}.pretrain"):
            project.pretrain_on(dataset)
    for method in [*project.ablate, TRANSFERRED]:
        with explained(path, SearchParams, place_of(method)):
            project.search_for(method)
    for tried in project.tune.extremes:
        with explained(path, SearchParams, "tune.space"):
            project.search.changed(tried)

    for dataset in project.datasets:
        inputs, outputs = project.pretrain_on(dataset).backbone.widths[2:]
        for place, search in searches_on(project, dataset).items():
            if project.pretrain_on(dataset).on_hub:
                if search.block.kind != "dag":
                    yield f"{place}: a Hub model has no residual block to train. Take this out."
                continue
            width = search.block.width or outputs
            if search.warm_start and width != outputs:
                yield f"{place}: warm_start needs block.width to be the last block's, {outputs}."
            if search.block.kind == "dag" and width < inputs:
                yield f"{place}: the block is {width} wide. Make it at least the stem's {inputs}."

    with_controllers = {"search": project.search} | {
        place_of(method): project.search_for(method)
        for method in project.methods.ablate_with_controllers
    }
    for place, search in with_controllers.items():
        if search.block.kind != "dag":
            yield f"{place}: controllers need block.kind to be dag."
    moved = project.search_for(TRANSFERRED).block
    if moved != project.search.block.changed({"width": moved.width}):
        yield "transfer.search may change the block's width, but α fixes the rest of its shape."


def _learners(project: Project, path: Path) -> Iterator[str]:
    evaluate, controllers = project.evaluate, project.controllers
    for method in dict.fromkeys(m for name in project.datasets for m in project.methods_on(name)):
        learner, place = project.learner(method), f"evaluate.learners.{method}"
        block = project.search_for(method if learner.model == "own" else None).block
        if learner.adapts and (learner.model in ("pixels", "pretrain") or block.kind != "dag"):
            yield f"{place}: alpha, flip and finetune need a model with a searched block."
        if learner.alpha == "oracle" and block.mixing != "softmax":
            yield f"{place}: the oracle needs softmax mixing."
        if learner.needs_controllers and not project.has_controllers(method):
            yield f"{place}: alpha is {learner.alpha}, which needs a model with controllers."
        if learner.needs_controllers and (
            evaluate.way != controllers.way or set(evaluate.shots) - set(controllers.shots)
        ):
            yield (
                f"{method} is scored {evaluate.way}-way at shots {evaluate.shots}, and its "
                f"controllers are trained {controllers.way}-way at shots {controllers.shots}.\n"
                "Make controllers.way and controllers.shots cover evaluate's."
            )


def _studies(project: Project, path: Path) -> Iterator[str]:
    for tried in project.tune_controllers.extremes:
        with explained(path, ControllerParams, "tune_controllers.space"):
            project.controllers.changed(tried)
    studies: dict[str, tuple[StudyParams, Params]] = {
        "tune": (project.tune, project.search),
        "tune_controllers": (project.tune_controllers, project.controllers),
    }
    for place, (study, tuned) in studies.items():
        yield from study.problems(flattened(tuned.model_dump()), place)


def _best(project: Project, path: Path) -> Iterator[str]:
    for dataset, readout in project.best.items():
        if dataset not in project.datasets:
            yield f"best has {dataset}, which is not in datasets. Take it out, or add it there."
        for name in readout.members:
            if name not in project.best_members:
                yield f"best.{dataset} reads {name}, which has no entry under best_members."
        if BEST in [*project.methods_on(dataset), *project.plugins.names]:
            yield f"{BEST} has its own section, and is also a method or a plug-in. Rename that one."
        if project.learner(BEST).changed({"episodes": None}) != LearnerParams():
            yield f"evaluate.learners.{BEST} takes only episodes: it has no block to adapt."

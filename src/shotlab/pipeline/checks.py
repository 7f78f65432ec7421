"""Parameters that cannot work together, or with the data. Every stage checks all of them."""

from collections.abc import Iterator
from pathlib import Path

from shotlab.config import Params, flattened
from shotlab.data.episodes import check_possible
from shotlab.data.params import EpisodeShape
from shotlab.errors import ShotlabError
from shotlab.metadapt.controllers.params import ControllerParams
from shotlab.metadapt.search.params import SearchParams
from shotlab.pipeline.bsmall import checks as bsmall
from shotlab.pipeline.names import Dataset
from shotlab.pipeline.params import TRANSFERRED, Project
from shotlab.pipeline.params_file import explained, parse_project
from shotlab.pipeline.tuning.params import StudyParams, Value
from shotlab.pretraining.params import PretrainParams

RESERVED = {"pretrain", "search", "controllers", "evaluate", "scores", TRANSFERRED}


def load_project(path: Path) -> Project:
    project = parse_project(path)
    for check in (_lists, _searches, _learners, _studies, bsmall.problems):
        for problem in check(project, path):
            raise ShotlabError(f"{path}: {problem}")
    return project


def check_episodes(project: Project, dataset: Dataset, counts: dict[str, dict[str, int]]) -> None:
    """Refuse any episode that a stage would draw and `counts`, by split and class, cannot fill."""
    if dataset in project.datasets:
        _check_metadapt_episodes(project, dataset, counts)
    if dataset in project.bsmall.datasets:
        bsmall.check_episodes(project, dataset, counts)


def _check_metadapt_episodes(
    project: Project, dataset: Dataset, counts: dict[str, dict[str, int]]
) -> None:
    def check(split: str, shape: EpisodeShape, names: str, extra: int = 0) -> None:
        sizes, where = pools[split]
        check_possible(sizes, shape, where=where, names=names, extra=extra)

    cap = project.validation.images_per_class
    pools = {split: (sizes, f"{dataset}'s {split} split") for split, sizes in counts.items()}
    pools["half"] = (
        {name: size // 2 for name, size in counts["train"].items()},
        f"each half of {dataset}'s train split",
    )
    pools["selection"] = (
        {name: min(size, cap) for name, size in counts["val"].items()},
        f"{dataset}'s val split, cut to validation.images_per_class",
    )

    if (pretrain := project.pretrain_on(dataset)).objective == "episodes":
        check("train", pretrain.episode, "pretrain.episode")
    for shot in project.validation.shots:
        check("selection", project.validation.shape(shot), "validation")
    for names, search in _searches_on(project, dataset).items():
        check("train" if search.w_images == "all" else "half", search.episode, names)
    for tried in _extremes(project.tune_controllers):
        controllers = project.controllers.changed(tried)
        for shot in controllers.shots:
            check("train", controllers.shape(shot), "controllers")
            shape = project.validation.shape(shot).changed({"way": controllers.way})
            check("selection", shape, "controllers or validation")
    evaluate = project.evaluate
    oracle = any(project.learner(name).alpha == "oracle" for name in project.methods_on(dataset))
    for shot in evaluate.shots:
        check("train", evaluate.shape(shot), "evaluate")
        for split in ("val", "test"):
            check(split, evaluate.shape(shot), "evaluate", oracle * evaluate.oracle.extra_images)


def _searches_on(project: Project, dataset: Dataset) -> dict[str, SearchParams]:
    """Every search that may run on the data set, by where params.yaml describes it."""
    searches = {"search": project.search}
    for tried in _extremes(project.tune)[1:]:
        searches[f"tune.space ({tried})"] = project.search.changed(tried)
    for method in project.methods_on(dataset):
        if method == TRANSFERRED or method in project.methods.trained:
            searches[_place_of(method)] = project.search_for(method)
    return searches


def _place_of(method: str) -> str:
    return "transfer.search" if method == TRANSFERRED else f"ablate.{method}"


def _extremes(study: StudyParams) -> list[dict[str, Value]]:
    """No change, then each parameter alone at each end of its range."""
    space = study.space.items() if study.trials else ()
    return [{}, *({name: value} for name, values in space for value in values.extremes)]


def _lists(project: Project, path: Path) -> Iterator[str]:
    for dataset in project.datasets:
        if dataset not in project.data:
            yield f"datasets lists {dataset}, which has no entry under data. Add one."
    for dataset in project.transfer.datasets:
        if dataset not in project.datasets[1:]:
            yield (
                f"transfer.datasets lists {dataset}, which is not in datasets after the first.\n"
                "Take it out of transfer.datasets, or add it to datasets."
            )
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
        if project.learner(method).model == "own":
            yield (
                f"methods lists {method}, and evaluate.learners names no model for it.\n"
                "Correct the name, or add an entry there."
            )
    for method, learner in project.evaluate.learners.items():
        if learner.model == "own" and method not in {*project.ablate, TRANSFERRED}:
            yield (
                f"evaluate.learners.{method} names no model, and there is no such ablation.\n"
                "Correct the name, or give it a model."
            )


def _searches(project: Project, path: Path) -> Iterator[str]:
    for dataset in project.data:
        with explained(path, PretrainParams, f"data.{dataset}.pretrain"):
            project.pretrain_on(dataset)
    for method in [*project.ablate, TRANSFERRED]:
        with explained(path, SearchParams, _place_of(method)):
            project.search_for(method)
    for tried in _extremes(project.tune):
        with explained(path, SearchParams, "tune.space"):
            project.search.changed(tried)

    for dataset in project.datasets:
        inputs, outputs = project.pretrain_on(dataset).backbone.widths[2:]
        for place, search in _searches_on(project, dataset).items():
            width = search.block.width or outputs
            if search.warm_start and width != outputs:
                yield f"{place}: warm_start needs block.width to be the last block's, {outputs}."
            if search.block.kind == "dag" and width < inputs:
                yield f"{place}: the block is {width} wide. Make it at least the stem's {inputs}."

    with_controllers = {"search": project.search} | {
        _place_of(method): project.search_for(method)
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
    for tried in _extremes(project.tune_controllers):
        with explained(path, ControllerParams, "tune_controllers.space"):
            project.controllers.changed(tried)
    studies: dict[str, tuple[StudyParams, Params]] = {
        "tune": (project.tune, project.search),
        "tune_controllers": (project.tune_controllers, project.controllers),
    }
    for place, (study, tuned) in studies.items():
        written = flattened(tuned.model_dump())
        for name, values in study.space.items() if study.trials else ():
            if name in ("steps", "validate_every"):
                yield f"{place}.space cannot name {name}: {place}.{name} sets it for every trial."
            if not values.holds(written.get(name)):
                yield (
                    f"{place}.space.{name} leaves out {written.get(name)}, the value as written, "
                    "which is the first trial.\nWiden the range, or change the value."
                )

"""Episodes that the parameters call for, and the data cannot fill."""

from collections.abc import Iterator
from typing import NamedTuple

from shotlab.data.episodes import check_possible
from shotlab.data.params import EpisodeShape
from shotlab.metadapt.controllers.params import ControllerParams
from shotlab.metadapt.search.params import SearchParams
from shotlab.pipeline.bsmall import checks as bsmall
from shotlab.pipeline.params import TRANSFERRED, Project
from shotlab.pipeline.plugins.recipes import recipe_of


class Draw(NamedTuple):
    """`pool` is a split, a `half` of the training images, or the `selection` of validation's."""

    pool: str
    shape: EpisodeShape
    names: str
    extra: int = 0

    @property
    def images_per_class(self) -> int:
        return (self.shape.shot + self.shape.queries + self.extra) * (1 + (self.pool == "half"))


def check_episodes(project: Project, dataset: str, counts: dict[str, dict[str, int]]) -> None:
    """Refuse any episode that a stage would draw and `counts`, by split and class, cannot fill."""
    if dataset in project.datasets:
        _check_metadapt_episodes(project, dataset, counts)
    if dataset in project.bsmall.datasets:
        bsmall.check_episodes(project, dataset, counts)


def _check_metadapt_episodes(
    project: Project, dataset: str, counts: dict[str, dict[str, int]]
) -> None:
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
    for draw in draws_on(project, dataset):
        sizes, where = pools[draw.pool]
        check_possible(sizes, draw.shape, where=where, names=draw.names, extra=draw.extra)


def draws_on(project: Project, dataset: str) -> Iterator[Draw]:
    """Every kind of episode that MetAdapt and the plug-ins draw from the data set."""

    def of_controllers(params: ControllerParams, names: str, validated: str) -> Iterator[Draw]:
        for shot in params.shots:
            yield Draw("train", params.shape(shot), names)
            shape = project.validation.shape(shot).changed({"way": params.way})
            yield Draw("selection", shape, validated)

    if (pretrain := project.pretrain_on(dataset)).objective == "episodes":
        yield Draw("train", pretrain.episode, "pretrain.episode")
    for shot in project.validation.shots:
        yield Draw("selection", project.validation.shape(shot), "validation")
    for names, search in searches_on(project, dataset).items():
        yield Draw("train" if search.w_images == "all" else "half", search.episode, names)
    for tried in project.tune_controllers.extremes:
        controllers = project.controllers.changed(tried)
        yield from of_controllers(controllers, "controllers", "controllers or validation")
    for name in project.plugins_on(dataset):
        recipe, place = recipe_of(project, name), f"plugins.{project.plugins.kind(name)}s.{name}"
        if isinstance(recipe, ControllerParams):
            yield from of_controllers(recipe, place, place)
        elif recipe.objective == "episodes":
            yield Draw("train", recipe.episode, place)
    evaluate = project.evaluate
    oracle = any(project.learner(name).alpha == "oracle" for name in project.methods_on(dataset))
    for shape in map(evaluate.shape, evaluate.shots):
        yield Draw("train", shape, "evaluate")
        for split in ("val", "test"):
            yield Draw(split, shape, "evaluate", oracle * evaluate.oracle.extra_images)


def searches_on(project: Project, dataset: str) -> dict[str, SearchParams]:
    """Every search that may run on the data set, by where params.yaml describes it."""
    searches = {"search": project.search}
    for tried in project.tune.extremes[1:]:
        searches[f"tune.space ({tried})"] = project.search.changed(tried)
    for method in project.methods_on(dataset):
        if method == TRANSFERRED or method in project.methods.trained:
            searches[place_of(method)] = project.search_for(method)
    return searches


def place_of(method: str) -> str:
    return "transfer.search" if method == TRANSFERRED else f"ablate.{method}"

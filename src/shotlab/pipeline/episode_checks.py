"""Episodes that the parameters call for, and the data cannot fill."""

from shotlab.data.episodes import check_possible
from shotlab.data.params import EpisodeShape
from shotlab.metadapt.controllers.params import ControllerParams
from shotlab.metadapt.search.params import SearchParams
from shotlab.pipeline.bsmall import checks as bsmall
from shotlab.pipeline.params import TRANSFERRED, Project
from shotlab.pipeline.plugins.recipes import recipe_of


def check_episodes(project: Project, dataset: str, counts: dict[str, dict[str, int]]) -> None:
    """Refuse any episode that a stage would draw and `counts`, by split and class, cannot fill."""
    if dataset in project.datasets:
        _check_metadapt_episodes(project, dataset, counts)
    if dataset in project.bsmall.datasets:
        bsmall.check_episodes(project, dataset, counts)


def _check_metadapt_episodes(
    project: Project, dataset: str, counts: dict[str, dict[str, int]]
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
    for names, search in searches_on(project, dataset).items():
        check("train" if search.w_images == "all" else "half", search.episode, names)
    for tried in project.tune_controllers.extremes:
        controllers = project.controllers.changed(tried)
        for shot in controllers.shots:
            check("train", controllers.shape(shot), "controllers")
            shape = project.validation.shape(shot).changed({"way": controllers.way})
            check("selection", shape, "controllers or validation")
    for name in project.plugins_on(dataset):
        recipe, place = recipe_of(project, name), f"plugins.{project.plugins.kind(name)}s.{name}"
        if isinstance(recipe, ControllerParams):
            for shot in recipe.shots:
                check("train", recipe.shape(shot), place)
                check(
                    "selection", project.validation.shape(shot).changed({"way": recipe.way}), place
                )
        elif recipe.objective == "episodes":
            check("train", recipe.episode, place)
    evaluate = project.evaluate
    oracle = any(project.learner(name).alpha == "oracle" for name in project.methods_on(dataset))
    for shot in evaluate.shots:
        check("train", evaluate.shape(shot), "evaluate")
        for split in ("val", "test"):
            check(split, evaluate.shape(shot), "evaluate", oracle * evaluate.oracle.extra_images)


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

"""B-SMALL's rows of the results, on images and on sinusoids."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from shotlab.core.lab import Lab
from shotlab.evaluation.method import Group, Method
from shotlab.methods.bsmall import recipes, scoring
from shotlab.methods.bsmall.checks import problems
from shotlab.methods.bsmall.params import ImageModel
from shotlab.methods.bsmall.section import BSMALL, SINUSOID, STEPS, VARIANTS, BsmallParams, Variants
from shotlab.training.recipe import Recipe

SECTIONS = {BSMALL: BsmallParams, VARIANTS: Variants}
WITH_GAP = ("val", "test", "train")


def methods(lab: Lab) -> Iterator[Method]:
    if not lab.at(BSMALL):
        return
    params = lab.section(BSMALL, BsmallParams)
    for problem in problems(lab, params):
        raise lab.error(problem)
    for dataset in params.datasets:
        for stage in params.stages_on(dataset):
            yield from _of_settings(lab, params, dataset, stage)
    for name, variant in lab.section(VARIANTS, Variants).items():
        recipe = recipes.variant_recipe(lab, params, name, variant)
        for dataset in params.datasets:
            seeds = [seed for seed in lab.seeds if variant.runs(dataset, seed)]
            group = _group("evaluate_variants", VARIANTS)
            row = _image_rows(params, group, dataset, seeds, [variant.model(params)])
            yield row(name, [recipe], splits=WITH_GAP)
    yield from _of_sinusoids(lab, params)
    for network in params.networks:
        where: Any = {"datasets": [SINUSOID], "seeds": lab.seeds[:1]}
        recipe = recipes.sensor_recipe(params, network)
        yield Method(recipe.artifact, [recipe], None, group=_group("evaluate_sinusoid"), **where)


def _group(stage: str, branch: str = BSMALL, variant: str = "") -> Group:
    return Group(stage, branch, BSMALL, "B-SMALL", variant)


def _of_settings(lab: Lab, params: BsmallParams, dataset: str, stage: str) -> Iterator[Method]:
    """Each method under both kinds of batch norm, MAML pruned, and B-SMALL as training left it."""
    recipe_of = partial(recipes.settings_recipe, lab, params, dataset, stage)
    models = partial(params.models_in, dataset, stage, "maml", winner={})
    group = _group("evaluate_bsmall", str(recipe_of("maml").branch), stage)
    row = _image_rows(params, group, dataset, [*filter(models, lab.seeds)], models(None))
    trained = {method: [recipe_of(method)] for method in params.methods}
    for name, recipe in trained.items():
        yield row(name, recipe, splits=WITH_GAP)
    for name, recipe in trained.items():
        yield row(f"{name}_inductive", recipe, scoring.inductive)
    if params.compares:
        yield row("maml_pruned", trained["maml"] + trained["bsmall"])
    if "bsmall" in trained:
        yield row("bsmall_unpruned", trained["bsmall"], scoring.unpruned)
        yield row("bsmall_noisy", trained["bsmall"], scoring.noisy)


def _image_rows(
    params: BsmallParams, group: Group, dataset: str, seeds: list[int], models: list[ImageModel]
) -> Any:
    """A function that makes rows which are all scored in that group, on those models' tasks."""

    def row(
        name: str, own: Sequence[Recipe], measure: Any = scoring.exported, **fields: Any
    ) -> Method:
        return Method(
            name,
            own,
            problems=scoring.image_problems,
            group=group,
            datasets=[dataset],
            seeds=seeds,
            measure=measure,
            protocol=params.evaluate.images,
            tasks=[(model.way, model.shot, "accuracy") for model in models],
            draws=scoring.image_draws,
            **fields,
        )

    return row


def _of_sinusoids(lab: Lab, params: BsmallParams) -> Iterator[Method]:
    recipe, protocol = recipes.sinusoid_recipe(lab, params), params.evaluate.sinusoid
    every = [(0, shot, f"mse_at_{step}") for shot in protocol.shots for step in STEPS]
    as_trained = [(0, params.sinusoid.training.shot, f"mse_at_{STEPS[-1]}")]

    def row(name: str, models: list[str], tasks: list, seeds: list[int]) -> Method:
        """Of two `models`, the first is pruned by magnitude as far as the second is."""
        return Method(
            name,
            [recipe],
            params={"models": models},
            group=_group("evaluate_sinusoid"),
            datasets=[SINUSOID],
            seeds=seeds,
            measure=scoring.on_sinusoids,
            protocol=protocol,
            tasks=tasks,
            draws=lambda _: (),
        )

    seeds = params.sinusoid_seeds
    yield from (row(name, [name], every, seeds) for name in params.methods)
    if params.compares:
        yield row("maml_pruned", ["maml", "bsmall"], every, seeds)
    if "bsmall" in params.methods:
        yield row("bsmall_unpruned", ["bsmall_unpruned"], as_trained, seeds)
    swept = [seed for seed in seeds if params.sweep(seed)]
    for weight, name in params.sweep(swept[0]).items() if swept else ():
        yield row(f"bsmall_kl_{weight:g}", [name], as_trained, swept)
        yield row(f"maml_pruned_kl_{weight:g}", ["maml", name], as_trained, swept)

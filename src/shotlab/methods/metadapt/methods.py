"""MetAdapt's rows of the results: which network each takes, and what it does at test time."""

import sys
from collections.abc import Iterator, Sequence
from functools import partial
from statistics import fmean
from typing import Any, cast

from shotlab.core.config import Changes, Name
from shotlab.core.draws import Draw
from shotlab.core.lab import Lab
from shotlab.core.space import StudyParams
from shotlab.evaluation.method import Measured, Method, Scoring, on_episodes, usual_draws
from shotlab.evaluation.params import LearnerParams
from shotlab.methods.baselines import (
    COMMANDS,
    GROUP,
    MODELS,
    PRETRAIN,
    on_pretrained_stem,
    scored_on_stem,
)
from shotlab.methods.metadapt import recipes
from shotlab.methods.metadapt.blurred import BLURRED, blurred_stem
from shotlab.methods.metadapt.learner import AdaptiveLearner
from shotlab.methods.metadapt.network import SearchedNetwork
from shotlab.methods.metadapt.params import (
    ControllerParams,
    FeatureParams,
    SearchParams,
    TransferParams,
)
from shotlab.methods.metadapt.planted import SECTION, Controls, positive_control
from shotlab.methods.metadapt.recipes import APART, CONTROLLERS, SEARCH, TRANSFERRED
from shotlab.models.learner import Learner
from shotlab.training.recipe import Recipe

SECTIONS = {
    "features": FeatureParams,
    "search": SearchParams,
    "tune": StudyParams,
    "controllers": ControllerParams,
    "tune_controllers": StudyParams,
    "ablate": dict[Name, Changes],
    "transfer": TransferParams,
    SECTION: Controls,
}
SHARED = {
    one.name: one for one in (SEARCH, CONTROLLERS, recipes.SEARCH_APART, recipes.CONTROLLERS_APART)
}
# What these names mean. An entry under `evaluate.learners` changes that, or with a `model` of its
# own replaces it.
ROWS = {
    "dag_all_ops": LearnerParams(model="search"),
    "controllers": LearnerParams(model="controllers", alpha="controllers"),
    "flip": LearnerParams(model="controllers", alpha="controllers", flip=True),
    "metadapt": LearnerParams(model="controllers", alpha="controllers", flip=True, finetune=True),
    "controllers_shuffled": LearnerParams(model="controllers", alpha="shuffled"),
    "alpha_oracle": LearnerParams(model="search", alpha="oracle"),
}
ROWS |= {name + APART: one.changed({"model": one.model + APART}) for name, one in ROWS.items()}
# Plain blocks that get what MetAdapt gets at test time.
ROWS |= {
    "resnet12_flip": LearnerParams(model="pretrain", flip=True),
    "resnet12_finetune": LearnerParams(model="pretrain", flip=True, finetune=True),
}
# Episodes of each shot on which the effect of fine-tuning is measured.
INSPECTED = 30
EFFECTS = ("loss_falls", "labels_change")


def methods(lab: Lab) -> Iterator[Method]:
    entries, own = lab.evaluate.learners, _own_recipes(lab)
    usual = {name: entry for name, entry in ROWS.items() if not lab.describes(name)}
    for name in dict.fromkeys([*usual, *entries, *own]):
        written = entries.get(name, LearnerParams()).model_dump(exclude_unset=True)
        entry = usual.get(name, LearnerParams()).changed(written)
        if entry.model not in (models := ["own", *MODELS.values(), *SHARED, *own]):
            raise lab.error(
                f"evaluate.learners.{name}.model is {entry.model}. Give one of {', '.join(models)}."
            )
        trained = own | SHARED | ({"pretrain": PRETRAIN} if entry.adapts else {})
        if recipe := own.get(name) if entry.model == "own" else trained.get(entry.model):
            targets = lab.at("transfer.datasets", []) if name == TRANSFERRED else None
            yield row(lab, name, recipe, entry, datasets=targets)
    if not lab.describes(BLURRED):
        yield blurred_stem(lab)
    for name in lab.section(SECTION, Controls):
        recipe = positive_control(name)
        yield Method(name, [recipe], None, group=GROUP, datasets=[recipe.dataset])


def _own_recipes(lab: Lab) -> dict[str, Recipe]:
    """By method, the last recipe of each ablation and of the transfer."""
    for dataset in lab.section("transfer", TransferParams).datasets:
        if dataset not in lab.datasets[1:]:
            raise lab.error(
                f"transfer.datasets lists {dataset}, which is not in datasets after the first.\n"
                "Take it out of transfer.datasets, or add it to datasets."
            )
    described = lab.section("ablate", SECTIONS["ablate"])
    for name in lab.methods.ablate + lab.methods.ablate_with_controllers:
        if name in {*SHARED, "pretrain", "evaluate", "scores", TRANSFERRED}:
            raise lab.error(
                f"an ablation cannot be named {name}, which the pipeline uses. Rename it."
            )
        if recipes.described_as(lab, name) not in described:
            raise lab.error(
                f"methods lists {name}, but ablate has only {', '.join(described) or 'none'}."
            )

    def search(stage: str, name: str) -> Recipe:
        return recipes.ablation(stage, name, None if name in described else recipes.BY_CLASSES)

    own = {name: search("ablate", name) for name in lab.methods.ablate}
    for name in lab.methods.ablate_with_controllers:
        own[name] = recipes.controllers_for("ablate_controllers", search("ablate_search", name))
    transferred = recipes.transfer(lab.datasets[0])
    return own | {TRANSFERRED: recipes.controllers_for("transfer_controllers", transferred)}


def row(
    lab: Lab,
    name: str,
    recipe: Recipe,
    entry: LearnerParams,
    commands: Sequence[str] | None = None,
    **fields: Any,
) -> Method:
    """The recipe's network, which does at test time what `entry` says."""
    used = {"finetune": entry.finetune, "oracle": entry.alpha == "oracle"}
    searched = [one for one in [*recipe.starts_from, recipe] if one.section == SEARCH.section]
    controlled = bool(searched) and searched[-1] is not recipe
    way, own_alpha = lab.protocol.way, "controllers" if controlled else "fixed"
    params = entry.model_dump() | lab.evaluate.model_dump(include={*filter(used.get, used)})
    if commands is None:
        commands = () if entry.adapts or controlled else COMMANDS
    usual: Changes = {
        **scored_on_stem(lab, params, commands),
        "learner": partial(_learner, entry),
        "problems": partial(_problems, entry, controlled),
        "group": GROUP,
        "measure": _with_finetuning_checks if entry.finetune else on_episodes,
        "draws": _with_extra_images if used["oracle"] else usual_draws,
        "splits": ("val", "test") if entry.adapts else ("val", "test", "train"),
        # The paper's controllers take one way and shot only.
        "ways": range(way, way + 1) if entry.needs_controllers else range(2, sys.maxsize),
        "control": entry.alpha in ("oracle", "shuffled"),
        "plain": entry.alpha == own_alpha and not (entry.flip or entry.finetune),
    }
    return Method(name, [recipe], **usual | fields)


def _learner(entry: LearnerParams, scoring: Scoring) -> Learner:
    network, evaluate = on_pretrained_stem(scoring), scoring.lab.evaluate
    if isinstance(network, SearchedNetwork):
        network.use_compiled()
    if not entry.adapts:
        return network
    return AdaptiveLearner(network, entry, evaluate.finetune, evaluate.oracle)


def _problems(entry: LearnerParams, controlled: bool, scoring: Scoring) -> Iterator[str]:
    (run,), name, protocol = scoring.runs, scoring.method.name, scoring.protocol
    block = getattr((recipes.search_of(run) if controlled else run).params, "block", None)
    place = f"evaluate.learners.{name}"
    if entry.alpha != "fixed" and (block is None or block.kind != "dag"):
        yield f"{place}: alpha is {entry.alpha}, which needs a model with a searched block."
    elif entry.adapts and block is None and (run.recipe is not PRETRAIN or run.params.on_hub):
        yield f"{place}: flip and finetune need a model with a searched block, or ResNet-12's."
    elif block and entry.alpha == "oracle" and block.mixing != "softmax":
        yield f"{place}: the oracle needs softmax mixing."
    elif entry.needs_controllers and not controlled:
        yield f"{place}: alpha is {entry.alpha}, which needs a model with controllers."
    elif len(scoring.method.ways) == 1:
        trained = run.params
        if protocol.way != trained.way or set(protocol.shots) - set(trained.shots):
            yield (
                f"{name} is scored {protocol.way}-way at shots {protocol.shots}, and "
                f"its controllers are trained {trained.way}-way at shots {trained.shots}.\n"
                "Make controllers.way and controllers.shots cover evaluate's."
            )


def _with_extra_images(scoring: Scoring) -> Iterator[Draw]:
    extra = scoring.lab.evaluate.oracle.extra_images
    return (draw._replace(extra=extra * (draw.split != "train")) for draw in usual_draws(scoring))


def _with_finetuning_checks(scoring: Scoring) -> Measured:
    """Its scores, and what shows on validation classes that fine-tuning has an effect."""
    assert scoring.method.learner
    measured, checks = on_episodes(scoring), {}
    learner, val = cast(AdaptiveLearner, scoring.method.learner(scoring)), scoring.benchmark("val")
    views, count = val.views(learner), min(scoring.counts["val"], INSPECTED)
    for shape in scoring.shapes:
        tasks = val.tasks(learner, views, shape, count)
        effects = [learner.finetuning_effect(task.support, task.query) for task in tasks]
        for name, values in zip(EFFECTS, zip(*effects, strict=True), strict=True):
            checks[f"{scoring.method.name}_{name}_{shape.shot}shot"] = fmean(values)
    return measured._replace(details=measured.details | {"checks": checks})

"""The methods that the section `plugins` describes. Each has a stage of its own that scores it."""

from collections.abc import Iterator
from functools import partial

from shotlab.core.config import Changes
from shotlab.core.lab import Lab
from shotlab.evaluation.method import Group, Method, Scoring
from shotlab.evaluation.params import LearnerParams
from shotlab.methods import heads
from shotlab.methods.baselines import PRETRAIN, pretrain_on
from shotlab.methods.metadapt.methods import row
from shotlab.methods.metadapt.params import SearchParams
from shotlab.methods.plugins.controllers import controller_recipe
from shotlab.methods.plugins.entries import PluginEntry, Plugins
from shotlab.methods.plugins.recipes import heads_recipe, plugin_recipe
from shotlab.models.learner import Learner
from shotlab.models.loading import load_model
from shotlab.training.params import SGDParams
from shotlab.training.recipe import Recipe, Run

SECTIONS = {"plugins": Plugins}
FROM_THE_SEARCH = {*SGDParams.model_fields, "episode", "episodes_per_step"}
ANY_WAY = Method.ways


def methods(lab: Lab) -> Iterator[Method]:
    plugins = lab.section("plugins", Plugins)
    for problem in _problems(lab, plugins):
        raise lab.error(problem)
    datasets = [lab.datasets[0], *plugins.more_datasets]
    recipes = {name: _recipe(kind, name, entry) for name, kind, entry in plugins.listed()}
    for name, kind, _ in plugins.listed():
        yield _scored(lab, kind, recipes[name], datasets)
    for backbone, listed in plugins.heads_on.items():
        group = _group("backbone_heads", backbone, "/heads")
        own = {one: (recipes[one], plugins.heads[one]) for one in listed if one in plugins.heads}
        trained = heads_recipe(recipes[backbone], own)
        where: Changes = {"group": group, "datasets": datasets}
        for head in listed:
            name, learner = f"{backbone}_{head}", partial(_trained_head, head)
            if head in own:
                yield Method(name, [trained], learner, params={"head": head}, **where)
            else:
                yield heads.head_method(name, recipes[backbone], heads.entries(lab)[head], **where)


def _recipe(kind: str, name: str, entry: PluginEntry) -> Recipe:
    if kind == "controller":
        return controller_recipe(name, entry)
    if kind == "backbone":
        return plugin_recipe(kind, name, entry, partial(_as_pretraining, kind))
    return plugin_recipe(
        kind, name, entry, partial(_as_search, kind), "tune", starts_from=[PRETRAIN]
    )


def _as_pretraining(kind: str, run: Run) -> Changes:
    """A backbone is pre-trained in ResNet-12's place."""
    values = pretrain_on(run.lab, run.dataset).model_dump()
    return values | {"kind": kind, "size": run.size, "stem": None}


def _as_search(kind: str, run: Run) -> Changes:
    """A head or a method starts from the pre-trained network, and learns as the search does."""
    values = pretrain_on(run.lab, run.dataset).model_dump()
    values |= run.lab.section("search", SearchParams).model_dump(include=FROM_THE_SEARCH)
    return values | {
        "kind": kind,
        "size": run.size,
        "objective": "episodes",
        "label_smoothing": 0.0,
        "muon_lr": None,  # The search's rate is one for SGD.
    }


def _scored(lab: Lab, kind: str, recipe: Recipe, datasets: list[str]) -> Method:
    """A plug-in takes any way and shot, and is no frozen encoder for `fit`."""
    name, usual = (
        recipe.variant,
        LearnerParams(alpha="controllers" if kind == "controller" else "fixed"),
    )
    entry = usual.changed(lab.evaluate.learners.get(name, usual).model_dump(exclude_unset=True))
    if entry.model != "own":
        raise lab.error(
            f"evaluate.learners.{name} is a plug-in, with its own model. Take model out."
        )
    plain = entry.alpha == usual.alpha and not (entry.flip or entry.finetune)
    own = {"group": _group(kind, name), "ways": ANY_WAY, "datasets": datasets}
    return row(lab, name, recipe, entry, ("predict",) * plain, **own)


def _group(kind: str, name: str, below: str = "") -> Group:
    return Group(f"{kind}_evaluate", f"plugins/{name}{below}", "plugins", "Plug-ins", name)


def _trained_head(head: str, scoring: Scoring) -> Learner:
    return scoring.hardware.place(load_model(scoring.runs[0].model_file(head)))


def _problems(lab: Lab, plugins: Plugins) -> Iterator[str]:
    names = lab.methods_on(lab.datasets[0])
    for name, kind, _ in plugins.listed():
        if name in names:
            yield f"plugins.{kind}s.{name} is also under methods, or another kind. List it once."
        names.append(name)
    for dataset in plugins.more_datasets:
        if dataset not in lab.datasets[1:]:
            yield (
                f"plugins.more_datasets has {dataset}. Plug-ins always run on {lab.datasets[0]}, "
                "and any other must be listed under datasets."
            )
    known = dict.fromkeys([*plugins.heads, *heads.entries(lab)])
    for backbone, listed in plugins.heads_on.items():
        if backbone not in plugins.backbones:
            yield f"plugins.heads_on has {backbone}, which is not under plugins.backbones. Add it."
        for head in listed:
            if head not in known:
                yield (
                    f'plugins.heads_on.{backbone}: there is no head "{head}". '
                    f"Choose from {', '.join(known)}."
                )

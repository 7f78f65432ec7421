"""Training a plug-in, as its counterpart among shotlab's own methods is trained."""

from collections.abc import Callable, Iterator
from functools import partial
from os.path import isdir, isfile
from pathlib import Path
from typing import Any

from shotlab.core.config import Changes, flattened
from shotlab.core.draws import Draw
from shotlab.core.layout import shared_root
from shotlab.core.params_file import explained
from shotlab.core.space import StudyParams
from shotlab.methods.plugins.classes import with_code
from shotlab.methods.plugins.entries import BasedTraining, Plugin, PluginEntry, PluginTraining
from shotlab.methods.plugins.networks import PluginNetwork
from shotlab.models.loading import load_model
from shotlab.training.pretrain import PretrainJob
from shotlab.training.recipe import Recipe, Run, Training, validation_draws

MEMORY_ADVICE = "Raise micro_batches under the plug-in's training, or make the plug-in smaller"
# What an entry's `training` and `space` cannot change.
FIXED = {"use", "code", "kind", "size", "stem", "stem_side", "backbone"}


def plugin_recipe(
    kind: str,
    name: str,
    entry: PluginEntry,
    counterpart: Callable[[Run], Changes],
    trials_of: str = "",
    model: type[Plugin] = PluginTraining,
    **fields: Any,
) -> Recipe:
    """The recipe of one plug-in, whose parameters are a `model`.

    `counterpart` gives those that its entry's `training` changes, and `trials_of` names the
    section of the counterpart's study.
    """
    place = f"plugins.{kind}s.{name}"

    def params(run: Run) -> Any:
        if fixed := FIXED & {key.partition(".")[0] for key in [*entry.training, *entry.space]}:
            raise run.lab.error(f"{place} cannot change {min(fixed)}. Take that out.")
        if entry.space and not trials_of:
            raise run.lab.error(
                f"{place}.space: pre-training has no study. Set the values under training."
            )
        values = counterpart(run) | {"use": entry.use, "options": entry.options}
        with explained(run.lab.path, model, f"{place}.training"):
            found = model.model_validate(values).changed(entry.training).changed(run.tuned)
        if kind != "backbone" and getattr(found, "objective", "episodes") != "episodes":
            raise run.lab.error(
                f"{place} learns from episodes. Take objective out of its training."
            )
        return found

    def study(run: Run) -> StudyParams:
        """The counterpart's trials, over its space and the entry's, less what the entry sets."""
        theirs, written = run.lab.study(trials_of), flattened(run.params.model_dump())
        free = written.keys() - flattened(entry.training).keys()
        space = {key: one for key, one in theirs.space.items() if key in free} | entry.space
        own = {"space": space, "trials": theirs.trials * bool(space)}
        return theirs.model_copy(update=own).at(place)

    usual = {
        "job": _job,
        "space": study if trials_of else None,
        "tuned_by": f"{kind}_tune",
        "variant": name,
        "section": "plugin",
        "branch": f"plugins/{name}",
        "artifact": "train",
        "draws": partial(_draws, place),
        "code": [entry.use.rpartition(".")[0]],
        "files": lambda _: named_files(entry.options),
        "memory_advice": MEMORY_ADVICE,
    }
    return Recipe(f"{kind}_train", params, **usual | fields)  # type: ignore[arg-type]


def heads_recipe(backbone: Recipe, heads: dict[str, tuple[Recipe, PluginEntry]]) -> Recipe:
    """One model for each of these plug-in heads, over that backbone and with no study."""

    def params(run: Run) -> dict[str, BasedTraining]:
        base = run.of(backbone).params
        shared = base.model_dump(include={"pool", "augment"})
        shared |= {"stem": None, "base": base.model_dump(include=set(Plugin.model_fields))}
        return {
            name: BasedTraining(**run.of(head).params.model_dump() | shared).changed(entry.training)
            for name, (head, entry) in heads.items()
        }

    def trainings(run: Run) -> Iterator[Training]:
        for name, own in run.params.items():
            stored = with_code(own).changed({"base": with_code(own.base).model_dump()})
            start = load_model(run.of(backbone).model_file())
            build = partial(PluginNetwork, stored, None, start)
            yield Training(PretrainJob(run.images, run.validation, stored, run.seed, build), name)

    def draws(run: Run) -> Iterator[Draw]:
        yield from validation_draws(run.lab)
        for name, own in run.params.items():
            yield Draw("train", own.episode, f"plugins.heads.{name}")

    recipes = [head for head, _ in heads.values()]
    return Recipe(
        "backbone_heads_train",
        params,
        trainings,
        [backbone],
        variant=backbone.variant,
        branch=backbone.branch,
        artifact="heads_train",
        draws=draws,
        code=[module for head in recipes for module in head.code],
        files=lambda run: [file for head in recipes for file in head.files(run)],
        memory_advice=MEMORY_ADVICE,
    )


def named_files(options: Any) -> Iterator[Path]:
    """The files that a plug-in's options name, at any depth. A folder counts if it has a slash."""
    if isinstance(options, dict | list):
        for value in options.values() if isinstance(options, dict) else options:
            yield from named_files(value)
    elif isinstance(options, str):
        path = shared_root() / options
        holds_lab = shared_root().is_relative_to(path.resolve()) if isdir(path) else True
        if isfile(path) or ("/" in options and not holds_lab):
            yield Path(options)


def _job(run: Run) -> PretrainJob:
    """A backbone starts from random weights, and the other kinds from the pre-trained ones."""
    params = with_code(run.params)
    build = partial(PluginNetwork, params)
    for recipe in run.recipe.starts_from:
        start: Any = load_model(run.of(recipe).model_file())
        stem = start.pretrain.model_dump(include={"stem"})  # With the scale of its pixels.
        build = partial(PluginNetwork, params.changed(stem), start.hub, start)
    return PretrainJob(run.images, run.validation, params, run.seed, build)


def _draws(place: str, run: Run) -> Iterator[Draw]:
    yield from validation_draws(run.lab)
    if run.params.objective == "episodes":
        yield Draw("train", run.params.episode, place)

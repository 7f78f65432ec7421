"""Entries under `plugins` that cannot work."""

from collections.abc import Iterator
from pathlib import Path

from shotlab.config import flattened
from shotlab.pipeline.params import TRANSFERRED, Project
from shotlab.pipeline.params_file import explained
from shotlab.pipeline.plugins.recipes import recipe_of, study_of
from shotlab.plugins.params import PluginControl, PluginTraining

FIXED = {"use", "code", "kind", "size", "stem", "backbone"}


def problems(project: Project, path: Path) -> Iterator[str]:
    plugins, ours = project.plugins, {*project.methods_on(project.datasets[0]), TRANSFERRED}
    for name in plugins.names:
        kind, entry = plugins.kind(name), plugins.entry(name)
        place = f"plugins.{kind}s.{name}"
        if name in ours or plugins.names.count(name) > 1:
            yield f"{place} is also under methods, or another kind of plug-in. List it only here."
        if fixed := FIXED & {key.partition(".")[0] for key in [*entry.training, *entry.space]}:
            yield f"{place} cannot change {min(fixed)}. Take that out."
        if kind == "backbone" and entry.space:
            yield f"{place}.space: pre-training has no study. Set the values under training."
        model = PluginControl if kind == "controller" else PluginTraining
        with explained(path, model, f"{place}.training"):
            recipe = recipe_of(project, name)
        if (
            isinstance(recipe, PluginTraining)
            and kind != "backbone"
            and recipe.objective != "episodes"
        ):
            yield f"{place} learns from episodes. Take objective out of its training."
        study = study_of(project, name)
        yield from study.problems(flattened(recipe.model_dump()), place)
        for tried in study.extremes:
            with explained(path, model, f"{place}.space"):
                recipe.changed(tried)
        if (learner := project.evaluate.learners.get(name)) and learner.model != "own":
            yield f"evaluate.learners.{name} is a plug-in, which has its own model. Take model out."
        if kind != "controller" and project.learner(name).adapts:
            yield f"evaluate.learners.{name}: alpha, flip and finetune need a searched block."

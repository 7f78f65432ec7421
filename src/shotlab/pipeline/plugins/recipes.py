"""A plug-in trains, and is tuned, as its counterpart among our methods is."""

from shotlab.config import flattened
from shotlab.pipeline.params import Project
from shotlab.pipeline.tuning.params import StudyParams
from shotlab.plugins.params import PluginControl, PluginTraining
from shotlab.training.params import SGDParams

FROM_THE_SEARCH = {*SGDParams.model_fields, "episode", "episodes_per_step"}


def control_of(project: Project, name: str, code: str = "") -> PluginControl:
    entry = project.plugins.entry(name)
    own = {"use": entry.use, "options": entry.options, "code": code}
    return PluginControl(**project.controllers.model_dump(), **own).changed(entry.training)  # type: ignore[arg-type]


def training_of(project: Project, name: str, code: str = "") -> PluginTraining:
    """A backbone is pre-trained. A head or a method then learns from the search's episodes."""
    entry, kind, dataset = (
        project.plugins.entry(name),
        project.plugins.kind(name),
        project.datasets[0],
    )
    values = project.pretrain_on(dataset).model_dump()
    if kind == "backbone":
        values["stem"] = None
    else:
        values |= project.search.model_dump(include=FROM_THE_SEARCH)
        values |= {"objective": "episodes", "label_smoothing": 0.0}
    values |= {"use": entry.use, "options": entry.options, "code": code}
    values |= {"kind": kind, "size": project.data[dataset].size}
    return PluginTraining.model_validate(values).changed(entry.training)


def recipe_of(project: Project, name: str) -> PluginControl | PluginTraining:
    return (control_of if project.plugins.kind(name) == "controller" else training_of)(
        project, name
    )


def study_of(project: Project, name: str) -> StudyParams:
    """The counterpart's trials, over what the plug-in shares of its space. Backbones have none."""
    kind, written = project.plugins.kind(name), flattened(recipe_of(project, name).model_dump())
    study = project.tune_controllers if kind == "controller" else project.tune
    space = {key: values for key, values in study.space.items() if key in written}
    space |= project.plugins.entry(name).space
    trials = study.trials if space and kind != "backbone" else 0
    return study.model_copy(update={"space": space, "trials": trials})

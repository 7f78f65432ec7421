"""B-SMALL's parameters that cannot work together, or with the data."""

from collections.abc import Iterator
from pathlib import Path

from shotlab.bsmall.core.params import ClassificationParams, DropoutParams, MetaParams
from shotlab.data.episodes import check_possible
from shotlab.pipeline.params import Project
from shotlab.pipeline.params_file import explained


def problems(project: Project, path: Path) -> Iterator[str]:
    params = project.bsmall
    for dataset in params.datasets:
        for place, entries in (("data", project.data), ("bsmall.settings", params.settings)):
            if dataset not in entries:
                yield f"bsmall.datasets lists {dataset}, which has no entry under {place}. Add one."
    for entry in params.settings:
        with explained(path, ClassificationParams, f"bsmall.settings.{entry}"):
            names = [setting.name for setting in params.settings_on(entry)]
        for name in names:
            if names.count(name) > 1:
                yield f"bsmall.settings.{entry} has two {name} entries. Keep one."
    for network in params.networks:
        if network not in params.graphs:
            yield f"bsmall.networks lists {network}, which has no entry under bsmall.graphs."
    with explained(path, MetaParams, "bsmall.sensors.training"):
        params.sinusoid.training.changed(params.sensors.training)
    with explained(path, DropoutParams, "bsmall.sensors.dropout"):
        params.sinusoid.dropout.changed(params.sensors.dropout)


def check_episodes(project: Project, dataset: str, counts: dict[str, dict[str, int]]) -> None:
    queries = project.bsmall.evaluate.images.queries
    for setting in project.bsmall.settings_on(dataset):
        for split, sizes in counts.items():
            where, names = f"{dataset}'s {split} split", f"bsmall.settings.{dataset}"
            if split != "test":
                check_possible(sizes, setting.shape, where=where, names=names)
            shape = setting.shape.changed({"queries": queries})
            check_possible(sizes, shape, where=where, names=f"{names} or bsmall.evaluate.images")

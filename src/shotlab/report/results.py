"""The stored results that the parameters call for. Anything else in their folders is ignored."""

from typing import Any, NamedTuple

import numpy as np

from shotlab.errors import ShotlabError
from shotlab.evaluation.scores import Scores
from shotlab.evaluation.statistics import Estimate, estimate
from shotlab.pipeline.layout import Layout
from shotlab.pipeline.params import TRANSFERRED, Project, controllers_of
from shotlab.report.published import STAND_INS
from shotlab.storage import read_json

Record = dict[str, Any]


class Setting(NamedTuple):
    dataset: str
    way: int
    shot: int


class Results:
    """A method counts as run once it has scores for every seed."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.scores: dict[tuple[str, str], list[Scores]] = {}
        self.records: dict[tuple[str, str, int | None], Record] = {}
        for dataset in project.datasets:
            layout = Layout(project.profile, dataset)
            for method in project.methods_on(dataset):
                paths = [layout.scores(method, seed) for seed in project.seeds]
                if all(path.exists() for path in paths):
                    self.scores[dataset, method] = [Scores.load(path) for path in paths]
            for name, seed in _record_names(project, project.methods_on(dataset)):
                if (path := layout.record(name, seed)).exists():
                    self.records[dataset, name, seed] = read_json(path, "record")
        if not self.scores:
            raise ShotlabError(f"results/{project.profile} has no scores. Run `dvc repro` first.")

    def playing(self, dataset: str) -> str:
        """The data set of this project that takes the place of one of the paper's."""
        listed = self.project.datasets
        stand_in = STAND_INS[dataset]
        return stand_in if stand_in in listed and dataset not in listed else dataset

    def settings(self, dataset: str) -> list[Setting]:
        evaluate = self.project.evaluate
        return [Setting(dataset, evaluate.way, shot) for shot in evaluate.shots]

    def record(self, dataset: str, name: str) -> Record:
        """The first seed's record, or an empty one."""
        shared = self.records.get((dataset, name, None), {})
        return self.records.get((dataset, name, self.project.seeds[0]), shared)

    def mean(self, setting: Setting, method: str, split: str = "test") -> Estimate | None:
        scores = self._paired(setting, split, method)
        return estimate(scores[0]) if scores else None

    def difference(
        self, setting: Setting, first: str, second: str, split: str = "test"
    ) -> Estimate | None:
        """`first` minus `second`, episode by episode."""
        scores = self._paired(setting, split, first, second)
        return estimate(scores[0] - scores[1]) if scores else None

    def gap(self, setting: Setting, method: str) -> Estimate | None:
        """Accuracy on training classes minus accuracy on validation classes."""
        train, val = (self._paired(setting, split, method) for split in ("train", "val"))
        return estimate(train[0], -val[0]) if train and val else None

    def gap_difference(self, setting: Setting, first: str, second: str) -> Estimate | None:
        train, val = (self._paired(setting, split, first, second) for split in ("train", "val"))
        return estimate(train[0] - train[1], val[1] - val[0]) if train and val else None

    def _paired(self, setting: Setting, split: str, *methods: str) -> list[np.ndarray]:
        """Each method's (seeds, episodes) scores on the episodes that all have, or else none."""
        found = [
            series
            for method in methods
            for scores in self.scores.get((setting.dataset, method), [])
            for series in scores.series
            if (series.split, series.way, series.shot) == (split, setting.way, setting.shot)
        ]
        if len(found) < len(methods) * len(self.project.seeds):
            return []
        if len({series.episodes for series in found}) > 1:
            raise ShotlabError(
                f"The scores of {' and '.join(methods)} on {setting.dataset} come from different "
                "episodes, so they cannot be paired.\nRun `dvc repro` to bring them up to date."
            )
        count = min(len(series.values) for series in found)
        return np.split(np.array([series.values[:count] for series in found]), len(methods))


def _record_names(project: Project, methods: list[str]) -> list[tuple[str, int | None]]:
    names = ["pretrain", "search", "controllers"]
    for method in methods:
        if method in project.methods.trained or method == TRANSFERRED:
            names += [method, controllers_of(method)]
    shared = [(name, None) for name in ("download", "tune", "tune_controllers")]
    return [*shared, *((name, seed) for name in [*names, "evaluate"] for seed in project.seeds)]

"""One paper's stored scores and records, and the estimates that follow from them."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from shotlab.errors import ShotlabError
from shotlab.evaluation.scores import Scores, Series
from shotlab.evaluation.statistics import Estimate, estimate
from shotlab.pipeline.layout import Layout
from shotlab.pipeline.params import Project
from shotlab.storage import read_json

Record = dict[str, Any]

# The demo's synthetic data sets play the parts of the real ones.
STAND_INS = {"fc100": "glyphs", "cifar_fs": "glyphs", "mini_imagenet": "symbols"}


class Setting(NamedTuple):
    """A regression's `way` is 0."""

    dataset: str
    way: int
    shot: int
    metric: str = "accuracy"

    def of(self, metric: str) -> "Setting":
        return self._replace(metric=metric)

    @property
    def task(self) -> str:
        return f"{self.way}-way {self.shot}-shot" if self.way else f"K = {self.shot}"


class Book:
    """Holds what the parameters call for, and ignores anything else in the folders.

    A method counts as run once it has scores for every seed.
    """

    def __init__(self, project: Project, datasets: Sequence[str]) -> None:
        self.project, self.datasets = project, datasets
        self.scores: dict[tuple[str, str], list[Scores]] = {}
        self.records: dict[tuple[str, str, int | None], Record] = {}
        self.sought: set[Path] = set()

    def read_scores(self, layout: Layout, methods: Iterable[str], seeds: Sequence[int]) -> None:
        for method in methods:
            paths = [layout.scores(method, seed) for seed in seeds]
            if paths and all(path.exists() for path in paths):
                self.scores[layout.dataset, method] = [Scores.load(path) for path in paths]

    def read_records(
        self, layout: Layout, names: Iterable[str], seeds: Sequence[int | None], prefix: str = ""
    ) -> None:
        for name in names:
            for seed in seeds:
                self.sought.add(path := layout.record(name, seed))
                if path.exists():
                    self.records[layout.dataset, prefix + name, seed] = read_json(path, "record")

    @property
    def synthetic(self) -> bool:
        return not set(STAND_INS.values()).isdisjoint(self.datasets)

    def playing(self, dataset: str) -> str:
        """The data set of this project that takes the place of one of the paper's."""
        stand_in = STAND_INS.get(dataset, dataset)
        return stand_in if stand_in in self.datasets and dataset not in self.datasets else dataset

    def every_record(self, dataset: str, name: str) -> list[Record]:
        return [record for key, record in self.records.items() if key[:2] == (dataset, name)]

    def record(self, dataset: str, name: str) -> Record:
        """The first seed's record, or an empty one."""
        return next(iter(self.every_record(dataset, name)), {})

    def mean(self, setting: Setting, method: str, split: str = "test") -> Estimate | None:
        scores = self.paired(setting, split, method)
        return estimate(scores[0]) if scores else None

    def difference(
        self, setting: Setting, first: str, second: str, split: str = "test"
    ) -> Estimate | None:
        """`first` minus `second`, episode by episode."""
        scores = self.paired(setting, split, first, second)
        return estimate(scores[0] - scores[1]) if scores else None

    def gap(self, setting: Setting, method: str) -> Estimate | None:
        """The score on training classes minus that on validation classes."""
        train, val = (self.paired(setting, split, method) for split in ("train", "val"))
        return estimate(train[0], -val[0]) if train and val else None

    def gap_difference(self, setting: Setting, first: str, second: str) -> Estimate | None:
        train, val = (self.paired(setting, split, first, second) for split in ("train", "val"))
        return estimate(train[0] - train[1], val[1] - val[0]) if train and val else None

    def series(self, setting: Setting, method: str, split: str) -> list[Series]:
        return series_of(self.scores.get((setting.dataset, method), []), setting, split)

    def paired(self, setting: Setting, split: str, *methods: str) -> list[np.ndarray]:
        each = [self.series(setting, method, split) for method in methods]
        return paired(each, f"{' and '.join(methods)} on {setting.dataset}") if all(each) else []


def series_of(seeds: list[Scores], setting: Setting, split: str) -> list[Series]:
    """One for each seed, or none."""
    found = [
        series
        for scores in seeds
        for series in scores.series
        if (series.split, series.way, series.shot, series.metric) == (split, *setting[1:])
    ]
    return found if len(found) == len(seeds) else []


def paired(each: list[list[Series]], names: str) -> list[np.ndarray]:
    """Each method's (seeds, episodes) scores, on the episodes that all have."""
    found = [series for seeds in each for series in seeds]
    if len({series.episodes for series in found}) > 1:
        raise ShotlabError(
            f"The scores of {names} come from different episodes, so they cannot be paired.\n"
            "They need the same images, queries and evaluate.seed. If some are only out of date, "
            "run `dvc repro`."
        )
    count = min(len(series.values) for series in found)
    return [np.array([series.values[:count] for series in seeds]) for seeds in each]

"""Stored scores and records, and the estimates that follow from them."""

import copy
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from shotlab.core.also import variations
from shotlab.core.config import flattened
from shotlab.core.lab import Lab
from shotlab.core.method import Method, Scoring
from shotlab.core.recipe import Recipe
from shotlab.core.step import Step
from shotlab.core.storage import read_json
from shotlab.datasets.table import DATASETS
from shotlab.errors import ShotlabError
from shotlab.evaluation.scores import Scores, Series
from shotlab.report.statistics import Estimate, estimate

Record = dict[str, Any]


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


class Results:
    """Holds what these steps write, and ignores anything else in the folders.

    Seeds stand alone: a method has those that are there, and a difference those that both have.
    """

    def __init__(self, lab: Lab, steps: Sequence[Step]) -> None:
        self.lab = lab
        steps = sorted(steps, key=lambda step: [*self.datasets, step.dataset].index(step.dataset))
        self.methods: dict[tuple[str, str], Method] = {}
        self.paths: dict[tuple[str, str], list[Path]] = {}
        for step in steps:
            for method in step.methods if isinstance(step, Scoring) else ():
                self.methods.setdefault(key := (step.dataset, method.name), method)
                self.paths.setdefault(key, []).append(step.layout.scores(method.name, step.seed))
        self.scores = {
            key: found
            for key, paths in self.paths.items()
            if (found := [Scores.load(path) for path in paths if path.exists()])
        }
        self.records = {
            step: read_json(step.record, "record")
            for step in steps
            if step.record and step.record.exists() and not step.skipped
        }

    def check_seeds_agree(self) -> None:
        """Seeds may come from different machines and days, and must be of one recipe to pool."""
        first: dict[tuple[str, str, str], tuple[Step, Record]] = {}
        for step, record in self.records.items():
            if isinstance(step, Recipe):
                ours = flattened(record["params"])
                other, theirs = first.setdefault(
                    (step.stage, step.dataset, step.name), (step, ours)
                )
                for name in (name for name in ours if theirs.get(name, ours[name]) != ours[name]):
                    raise ShotlabError(
                        f"{step.title} was trained with {name} {ours[name]}, and seed {other.seed} "
                        f"with {theirs[name]}, so they cannot be pooled.\nRun the one that is out "
                        "of date again, or take it out of seeds."
                    )

    def of(self, steps: Sequence[Step]) -> Self:
        """The share of some of its steps."""
        share = copy.copy(self)
        methods = {(s.dataset, m.name) for s in steps if isinstance(s, Scoring) for m in s.methods}
        share.records = {step: record for step, record in self.records.items() if step in steps}
        share.scores = {key: seeds for key, seeds in self.scores.items() if key in methods}
        return share

    @property
    def datasets(self) -> list[str]:
        return self.lab.datasets

    @property
    def seeds(self) -> set[int]:
        """Those that have been run."""
        return {one.seed for seeds in self.scores.values() for one in seeds}

    @property
    def synthetic(self) -> bool:
        return any(DATASETS[name].stands_for for name in self.datasets if name in DATASETS)

    def dataset_for(self, dataset: str) -> str:
        """The lab's data set that takes the place of one of a paper's."""
        own = [name for name in self.datasets if name in DATASETS and dataset not in self.datasets]
        return next((name for name in own if dataset in DATASETS[name].stands_for), dataset)

    def settings(self, dataset: str) -> list[Setting]:
        """The tasks that are scored."""
        protocol = self.lab.protocol
        return [Setting(dataset, protocol.way, shot) for shot in protocol.shots]

    def varied(self, dataset: str) -> dict[str, Setting]:
        """The tasks of `also_score`, by their titles."""
        return {
            f"{one.title}, {shape.shot}-shot": Setting(dataset, shape.way, shape.shot, one.metric)
            for one in variations(self.lab, dataset)
            for shape in one.shapes
        }

    def seen_classes(self, other: str) -> set[str]:
        """Its test classes that are named as a training class of the first data set is."""
        trained, scored = (
            self.record(name, "download").get("counts", {}) for name in (self.datasets[0], other)
        )
        return {*trained.get("train", ())} & {*scored.get("test", ())}

    def baseline(self, dataset: str, stage: str = "pretrain") -> str | None:
        """The first method that was scored with that stage's model, and adds nothing."""
        scored = (key for key in self.scores if key[0] == dataset)
        return next((key[1] for key in scored if self.methods[key].plain == stage), None)

    def reported(self) -> Iterator[tuple[Setting, str, Estimate | None, Record]]:
        """The rows of results.csv: each one's method, its score, and columns of its own."""
        for dataset, method in self.scores:
            for one in [*self.settings(dataset), *self.varied(dataset).values()]:
                yield one, method, self.mean(one, method), {}

    def caveats(self, seeds: list[Scores], setting: Setting) -> Iterator[str]:
        """What a comparison with these scores should say of them."""
        if seeds[0].transductive:
            yield "transductive"

    def every_record(self, dataset: str, name: str) -> list[Record]:
        return [one for s, one in self.records.items() if (s.dataset, s.label) == (dataset, name)]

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
        every = (self.scores.get((setting.dataset, method), []) for method in methods)
        stored = [having(seeds, setting, split) for seeds in every]
        shared = set.intersection(*({one.seed for one in seeds} for seeds in stored))
        each = [
            series_of([one for one in seeds if one.seed in shared], setting, split)
            for seeds in stored
        ]
        return paired(each, f"{' and '.join(methods)} on {setting.dataset}") if all(each) else []


def series_of(seeds: list[Scores], setting: Setting, split: str) -> list[Series]:
    """One for each seed that has it."""
    return [
        series
        for scores in seeds
        for series in scores.series
        if (series.split, series.way, series.shot, series.metric) == (split, *setting[1:])
    ]


def having(seeds: list[Scores], setting: Setting, split: str) -> list[Scores]:
    return [scores for scores in seeds if series_of([scores], setting, split)]


def paired(each: list[list[Series]], names: str) -> list[np.ndarray]:
    """Each method's (seeds, episodes) scores, on the episodes that all have."""
    found = [series for seeds in each for series in seeds]
    if len({series.episodes for series in found}) > 1:
        raise ShotlabError(
            f"The scores of {names} come from different episodes, so they cannot be paired.\n"
            "They need the same images, queries, imbalance and evaluate.seed. If some are only "
            "out of date, run `dvc repro`."
        )
    count = min(len(series.values) for series in found)
    return [np.array([series.values[:count] for series in seeds]) for seeds in each]

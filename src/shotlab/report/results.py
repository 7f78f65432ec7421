"""Stored scores and records, and the estimates that follow from them."""

import copy
from collections.abc import Iterator, Sequence
from functools import cached_property
from statistics import fmean
from typing import Any, NamedTuple, Self

import numpy as np

from shotlab.core.config import flattened
from shotlab.core.storage import read_json
from shotlab.datasets.table import DATASETS
from shotlab.errors import ShotlabError
from shotlab.evaluation.method import Scoring
from shotlab.evaluation.scores import Scores, Series
from shotlab.evaluation.variations import variations
from shotlab.methods.bsmall.params import BY_LAYER
from shotlab.pipeline.plan import Stage
from shotlab.report.statistics import Estimate, estimate, over_seeds

Record = dict[str, Any]
Key = tuple[str, str]  # A data set and a method.
# What earlier releases stored as the record of a stage that had nothing to do.
PLACEHOLDER = b'{"skipped": true}'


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
    """The scores and records of these stages. Anything else in results/ is ignored.

    Seeds stand alone: a method has those that are there, and a difference those that both have.
    `scorings` and `methods` have every listed method, and `scores` those that have been run.
    """

    def __init__(self, stages: Sequence[Stage]) -> None:
        self.lab = stages[0].lab
        datasets = [*self.lab.datasets, *(stage.dataset for stage in stages)]
        stages = sorted(stages, key=lambda stage: datasets.index(stage.dataset))
        self.scorings: dict[Key, list[Scoring]] = {}
        for scoring in (scoring for stage in stages for scoring in stage.scorings):
            self.scorings.setdefault((scoring.dataset, scoring.method.name), []).append(scoring)
        self.methods = {key: scorings[0].method for key, scorings in self.scorings.items()}
        self.scores = {
            key: found
            for key, scorings in self.scorings.items()
            if (found := [Scores.load(one.file) for one in scorings if one.file.exists()])
        }
        self.records = {
            stage: read_json(stage.record, "record")
            for stage in stages
            if stage.record.exists() and stage.record.read_bytes().strip() != PLACEHOLDER
        }

    def check_seeds_agree(self) -> None:
        """Seeds may come from different machines and days, and must be of one recipe to pool."""
        first: dict[tuple[str, str, str], tuple[Stage, Record]] = {}
        for stage, record in self.records.items():
            if stage.script == "train":
                ours = flattened(record["params"])
                cell = stage.name, stage.dataset, stage.variant
                other, theirs = first.setdefault(cell, (stage, ours))
                for name in (name for name in ours if theirs.get(name, ours[name]) != ours[name]):
                    raise ShotlabError(
                        f"{stage.title} was trained with {name} {ours[name]}, and seed "
                        f"{other.seed} with {theirs[name]}, so they cannot be pooled.\nRun the "
                        "one that is out of date again, or take it out of seeds."
                    )

    def of(self, paper: str) -> Self:
        """The share of one paper's methods and stages."""
        share = copy.copy(self)
        share.records = {stage: one for stage, one in self.records.items() if stage.paper == paper}
        share.scores = {key: one for key, one in self.scores.items() if self.paper(key) == paper}
        return share

    def paper(self, key: Key) -> str:
        return self.scorings[key][0].group.paper

    @property
    def seeds(self) -> set[int]:
        """The seeds that have been run."""
        return {one.seed for seeds in self.scores.values() for one in seeds}

    @property
    def synthetic(self) -> bool:
        return any(DATASETS[name].stands_for for name, _ in self.scores if name in DATASETS)

    def dataset_for(self, dataset: str, method: str = "") -> str:
        """The data set that takes the place of a paper's, among the method's or else the lab's."""
        ours = [name for name, listed in self.methods if listed == method] or self.lab.datasets
        others = [name for name in ours if name in DATASETS and dataset not in ours]
        return next((name for name in others if dataset in DATASETS[name].stands_for), dataset)

    def usual(self, dataset: str) -> list[str]:
        """The methods that were scored there on the episodes under `evaluate`."""
        keys = (key for key in self.scores if not self.methods[key].protocol)
        return [method for name, method in keys if name == dataset]

    @cached_property
    def protocol(self) -> Any:
        return self.lab.protocol

    def settings(self, dataset: str, method: str = "") -> list[Setting]:
        """The method's own tasks if it has any, or else those under `evaluate`."""
        if (listed := self.methods.get((dataset, method))) and listed.tasks:
            return [Setting(dataset, *task) for task in listed.tasks]
        return [Setting(dataset, self.protocol.way, shot) for shot in self.protocol.shots]

    def varied(self, dataset: str) -> dict[str, Setting]:
        """The tasks of `also_score`, by their titles."""
        return {
            f"{one.title}, {shape.shot}-shot": Setting(dataset, shape.way, shape.shot, one.metric)
            for one in variations(self.lab, dataset)
            for shape in one.shapes
        }

    def seen_classes(self, other: str) -> set[str]:
        """The test classes of `other` that have the name of a class that the lab trains on."""
        names = self.lab.datasets[0], other
        trained, scored = (self.record(name, "download").get("counts", {}) for name in names)
        return {*trained.get("train", ())} & {*scored.get("test", ())}

    def baseline(self, dataset: str, stage: str = "pretrain") -> str | None:
        """The first method that was scored with that stage's model, and adds nothing."""
        methods = (self.methods[dataset, name] for name in self.usual(dataset))
        plain = (one for one in methods if one.plain and one.recipes)
        return next((one.name for one in plain if one.recipes[-1].name == stage), None)

    # Records

    def every_record(self, dataset: str, label: str) -> list[Record]:
        return [one for s, one in self.records.items() if (s.dataset, s.label) == (dataset, label)]

    def record(self, dataset: str, label: str) -> Record:
        """The first seed's record, or an empty one."""
        return next(iter(self.every_record(dataset, label)), {})

    def trainings(self, dataset: str, method: str) -> list[dict[Stage, Record]]:
        """The records of each training behind the method, the earliest first, one a seed."""
        cells: dict[tuple[str, str, str], dict[Stage, Record]] = {}
        by_file = {stage.record: stage for stage in self.records}
        for scoring in self.scorings.get((dataset, method), []):
            for run in scoring.lineage:
                seeds = cells.setdefault((run.recipe.name, run.dataset, run.recipe.variant), {})
                if stage := by_file.get(run.record):
                    seeds[stage] = self.records[stage]
        return [*cells.values()]

    def training_minutes(self, dataset: str, method: str) -> float:
        """One seed's time, with the networks that it starts from, and without the studies."""
        each = filter(None, self.trainings(dataset, method))
        return sum(fmean(one["seconds"] for one in seeds.values()) for seeds in each) / 60

    # Estimates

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

    def by_seed(self, setting: Setting, method: str, metric: str = "sparsity") -> list[float]:
        """A property of each seed's model, such as its sparsity or its bytes."""
        found = of_models(self.scores.get((setting.dataset, method), []), setting)
        return [series.values[0] for series in found if series.metric == metric]

    def size(self, setting: Setting, method: str, metric: str = "sparsity") -> Estimate | None:
        return over_seeds(self.by_seed(setting, method, metric))

    def warning(self, setting: Setting, method: str) -> str:
        """Says which layers a seed's model has lost whole, if any."""
        return pruned_away(lost_layers(self.scores.get((setting.dataset, method), []), setting))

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


def of_models(seeds: list[Scores], setting: Setting) -> Iterator[Series]:
    """The series that describe the models for this task. A regression has one model for every K."""
    for series in (series for scores in seeds for series in scores.series):
        if series.split == "model" and (
            not setting.way or (series.way, series.shot) == setting[1:3]
        ):
            yield series


def lost_layers(seeds: list[Scores], setting: Setting) -> list[str]:
    lost = (one.metric for one in of_models(seeds, setting) if one.values == [100])
    return [name.removeprefix(BY_LAYER) for name in dict.fromkeys(lost) if BY_LAYER in name]


def pruned_away(layers: list[str]) -> str:
    return f"pruned away: layer {', '.join(layers)}" if layers else ""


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

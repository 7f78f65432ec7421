"""Stored scores and records, and the estimates that follow from them."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple, Self

import numpy as np

from shotlab.core.storage import record_at
from shotlab.datasets.table import DATASETS
from shotlab.errors import ShotlabError
from shotlab.evaluation.method import Scoring
from shotlab.evaluation.scores import Scores, Series
from shotlab.evaluation.variations import variations
from shotlab.methods.bsmall.section import BY_LAYER
from shotlab.pipeline.freshness import why_run_stale, why_stale
from shotlab.pipeline.plan import Stage
from shotlab.report.statistics import Estimate, estimate, over_seeds

Record = dict[str, Any]
Key = tuple[str, str]  # A data set and a method.
# An adaptation has diverged if its loss or its squared error is above this. A sinusoid stays
# within ±5, so no prediction in that range can be so far off.
DIVERGED = 100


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

    Scores of other parameters or weights than the lab's are left out, with the records behind them,
    and `stale` has the reasons. With `own_files`, so are those of a plug-in that has been edited.
    """

    def __init__(self, stages: Sequence[Stage], own_files: bool = True) -> None:
        self.lab = stages[0].lab
        datasets = [*self.lab.datasets, *(stage.dataset for stage in stages)]
        stages = sorted(stages, key=lambda stage: datasets.index(stage.dataset))
        self.scorings: dict[Key, list[Scoring]] = {}
        for scoring in (scoring for stage in stages for scoring in stage.scorings):
            self.scorings.setdefault((scoring.dataset, scoring.method.name), []).append(scoring)
        self.methods = {key: scorings[0].method for key, scorings in self.scorings.items()}
        self.scores: dict[Key, list[Scores]] = {}
        self.stale: dict[Scoring, str] = {}
        current = []
        for key, scorings in self.scorings.items():
            for scoring in (one for one in scorings if one.file.exists()):
                if reason := why_stale(scoring, stages if own_files else ()):
                    self.stale[scoring] = reason
                else:
                    self.scores.setdefault(key, []).append(_own_scores(scoring, scorings))
                    current.append(scoring)
        outdated = _records_behind(self.stale) - _records_behind(current)
        self.records: dict[Stage, Record] = {}
        self.stale_runs: dict[str, str] = {}
        for stage in stages:
            if not (record := record_at(stage.record)):
                continue
            if stage.record in outdated or any(one in self.stale for one in stage.scorings):
                continue
            if stage.run and stage.script == "train" and (reason := why_run_stale(stage.run)):
                self.stale_runs[stage.title] = reason
            else:
                self.records[stage] = record

    def left_out(self) -> list[str]:
        """A sentence for each reason why some scores or records are out of date."""
        named: dict[tuple[str, str], dict[str, list[int]]] = {}
        for one, reason in self.stale.items():
            methods = named.setdefault((one.place, reason), {})
            methods.setdefault(one.method.name, []).append(one.seed)
        sentences = []
        for (dataset, reason), methods in named.items():
            for seeds in dict.fromkeys(map(tuple, methods.values())):
                names = ", ".join(name for name, own in methods.items() if (*own,) == seeds)
                sentences.append(f"{names} on {dataset}, {named_seeds(seeds)}: {reason}.")
        return sentences + [f"{title}: {reason}." for title, reason in self.stale_runs.items()]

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
        return any(not DATASETS[name].folder for name, _ in self.methods if name in DATASETS)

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
        listed = self.scorings.get((dataset, method), ())
        if tasks := dict.fromkeys(task for one in listed for task in one.method.tasks):
            return [Setting(dataset, *task) for task in tasks]
        return [Setting(dataset, self.protocol.way, shot) for shot in self.protocol.shots]

    def varied(self, dataset: str) -> dict[str, Setting]:
        """The tasks of `also_score`, by their titles."""
        return {
            f"{one.title}, {shape.shot}-shot": Setting(dataset, shape.way, shape.shot, one.metric)
            for one in variations(self.lab, dataset)
            for shape in one.shapes
        }

    def seen_classes(self, dataset: str) -> dict[str, int]:
        """By data set, how many test classes have the name of a training class of `dataset`.

        Only data sets count that are scored with something that was trained on `dataset`.
        """

        def classes(name: str, split: str) -> set[str]:
            return {*self.record(name, "download").get("counts", {}).get(split, ())}

        firsts = (scorings[0] for scorings in self.scorings.values())
        trained = (one for one in firsts if any(run.dataset == dataset for run in one.lineage))
        others = sorted({name for one in trained for name in one.datasets} - {dataset})
        shared = {name: len(classes(dataset, "train") & classes(name, "test")) for name in others}
        return {name: count for name, count in shared.items() if count}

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

    @np.errstate(invalid="ignore")  # Both may have diverged.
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


def _own_scores(scoring: Scoring, of_method: list[Scoring]) -> Scores:
    """Its stored scores, without those of any task that has since moved to another stage."""
    others = (one.method for one in of_method if one.group != scoring.group)
    moved, scores = {task[:2] for one in others for task in one.tasks}, Scores.load(scoring.file)
    return replace(scores, series=[s for s in scores.series if (s.way, s.shot) not in moved])


def _records_behind(scorings: Iterable[Scoring]) -> set[Path]:
    """The records of the trainings and the studies that these scores came from."""
    runs = {run.record: run for scoring in scorings for run in scoring.lineage}
    studies = (study for run in runs.values() for study in run.studies)
    return {*runs, *(study.layout.record(study.study_name) for study in studies)}


def named_seeds(seeds: Sequence[int]) -> str:
    return f"seed{'s' * (len(seeds) > 1)} {', '.join(map(str, seeds))}"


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
    most = DIVERGED if found[0].metric.startswith(("mse_at_", "loss")) else np.inf
    values = (np.array([series.values[:count] for series in seeds]) for seeds in each)
    return [np.where(one > most, np.inf, one) for one in values]

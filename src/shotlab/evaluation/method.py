"""A method, which is a row of the results, and its scoring on one data set with one seed."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from shotlab.core.config import Changes, Params
from shotlab.core.draws import Draw
from shotlab.core.lab import Lab
from shotlab.core.layout import SPLITS, Layout
from shotlab.data.imageset import ImageSet, saved_fingerprint
from shotlab.data.params import EpisodeShape
from shotlab.evaluation.claim import Claim, Task
from shotlab.evaluation.protocol import Benchmark
from shotlab.evaluation.scores import Series
from shotlab.evaluation.variations import VARIED_SPLITS, Variation, variations
from shotlab.models.learner import Learner
from shotlab.models.loading import load_model
from shotlab.training.device import Hardware
from shotlab.training.recipe import Recipe, Run

# Training classes are scored only for the generalisation gap, and so many images of each will do.
TRAIN_IMAGES = 100


class Group(NamedTuple):
    """Methods that one stage scores, so that they share features. They are one `paper`'s.

    `branch` is the profile's folder for their scores, and `variant` tells apart groups that share
    a stage. `title` heads the paper's part of the report.
    """

    stage: str
    branch: str
    paper: str
    title: str
    variant: str = ""


class Measured(NamedTuple):
    """What scoring found. `headline` has the validation scores that DVC and MLflow show.

    Each mapping in `details` is merged into the stage's record.
    """

    series: list[Series]
    parameters: int
    transductive: bool
    headline: dict[str, float]
    details: dict[str, Changes] = {}


class Published(NamedTuple):
    """A method's accuracies in print. `source` names the network and the authors."""

    accuracy: Mapping[Task, float]
    source: str


def five_way(one_shot: float, five_shot: float, source: str) -> Published:
    return Published({(5, 1): one_shot, (5, 5): five_shot}, source)


def stored_model(scoring: "Scoring") -> Learner:
    """The model of the method's last recipe, as it was trained."""
    return scoring.hardware.place(load_model(scoring.runs[-1].model_file()))


def on_episodes(scoring: "Scoring") -> Measured:
    """The learner's accuracy on the episodes under `evaluate`, and under `also_score`."""
    assert scoring.method.learner
    learner, name = scoring.method.learner(scoring), scoring.method.name
    series, seconds = scoring.series(learner, scoring.shapes, scoring.counts)
    shown = {f"{one.shot}shot": fmean(one.values) for one in series if one.split == "val"}
    for one in scoring.variations:
        counts = {split: scoring.counts[split] for split in VARIED_SPLITS}
        series += scoring.series(learner, one.shapes, counts, one)[0]
    details = {"episode_ms_by_method": {name: round(1000 * seconds, 3)}}
    return Measured(series, learner.size, learner.transductive, shown, details)


def usual_draws(scoring: "Scoring") -> Iterator[Draw]:
    for shape in scoring.shapes:
        yield from (Draw(split, shape, "evaluate") for split in SPLITS)
    for one in scoring.variations:
        for shape in one.shapes:
            for split in VARIED_SPLITS:
                yield Draw(split, shape, "evaluate or also_score", dataset=one.dataset)


@dataclass(frozen=True)
class Method:
    """A row of the results. Most methods need only the first few fields.

    Attributes:
        name: Its name in params.yaml and in the report.
        recipes: The recipes whose models it needs.
        learner: Makes the learner that is scored, or None if it is trained for its record alone.
        claims: The claims that the report judges when the method is listed.
        params: What decides its scores, besides its models and the protocol.
        problems: Says why the parameters cannot work, if they cannot.
        group: The stage that scores it, by default one of its own.
        datasets: Where it is scored, by default where `methods` in params.yaml lists it.
        seeds: Its seeds, by default the lab's.
        published: Its figures in print, by data set.
        measure: Scores it. `protocol`, `tasks` and `draws` say on what, if not under `evaluate`.
        protocol: The parameters of its own episodes.
        tasks: Its own ways and shots, each with a metric. A regression's way is 0. Methods of one
            name, with other tasks and groups, are parts of one row.
        draws: The episodes that it will draw, which are checked against the data before any run.
        splits: The classes that it is scored on. `train` gives the generalisation gap.
        ways: The numbers of classes that its model can tell apart.
        control: Whether it is only there to measure other methods against.
        commands: Which of `predict` and `fit` do with its model what was scored, for any classes.
        plain: Whether it scores its last recipe's model with nothing added.
        module: The module that registers it, which shotlab fills in.
    """

    name: str
    recipes: Sequence[Recipe] = ()
    learner: "Callable[[Scoring], Learner] | None" = stored_model
    claims: Sequence[Claim] = ()
    params: Changes = field(default_factory=dict)
    problems: "Callable[[Scoring], Iterable[str]]" = lambda _: ()
    group: Group | None = None
    datasets: Sequence[str] | None = None
    seeds: Sequence[int] | None = None
    published: Mapping[str, Published] = field(default_factory=dict)
    measure: "Callable[[Scoring], Measured]" = on_episodes
    protocol: Params | None = None
    tasks: Sequence[tuple[int, int, str]] = ()
    draws: "Callable[[Scoring], Iterable[Draw]]" = usual_draws
    splits: Sequence[str] = ("val", "test")
    ways: range = range(2, sys.maxsize)
    control: bool = False
    commands: Sequence[str] = ()
    plain: bool = False
    module: str = __name__


@dataclass(frozen=True, eq=False)
class Scoring:
    """A method on one data set with one seed. Nothing else reads test classes.

    The scorings of one stage have one `cache`, for the images and the networks that they share.
    `most_episodes` caps the episodes of each split, for a rehearsal.
    """

    lab: Lab
    method: Method
    dataset: str
    seed: int
    cache: dict[Any, Any] = field(default_factory=dict)
    most_episodes: int = sys.maxsize

    @property
    def group(self) -> Group:
        name = self.method.name
        return self.method.group or Group(f"evaluate_{name}", name, name, f"`{name}`")

    @property
    def place(self) -> str:
        """Its data set, and which part of the method's tasks it is, if stages share those out."""
        part = self.method.tasks and self.group.variant
        return f"{self.dataset} ({part})" if part else self.dataset

    @cached_property
    def runs(self) -> list[Run]:
        """One for each of the method's recipes."""
        recipes = self.method.recipes
        return [Run(self.lab, one, one.dataset or self.dataset, self.seed) for one in recipes]

    @property
    def lineage(self) -> list[Run]:
        """Every run behind its models, each after those that it starts from."""
        return list({run.record: run for last in self.runs for run in last.lineage()}.values())

    @property
    def layout(self) -> Layout:
        return Layout(self.lab.profile, self.dataset, self.group.branch, self.lab.root)

    @property
    def file(self) -> Path:
        return self.layout.scores(self.method.name, self.seed)

    @property
    def made_up(self) -> str:
        """The digest of its tasks, if it has no images."""
        return next((recipe.tasks for recipe in self.method.recipes), "")

    @property
    def datasets(self) -> list[str]:
        """The data sets whose images it reads."""
        names = [self.dataset, *(one.dataset for one in self.variations)]
        return [] if self.made_up else list(dict.fromkeys(names))

    @property
    def fingerprint(self) -> str:
        return self.made_up or saved_fingerprint(self.layout.split("train"))

    @cached_property
    def protocol(self) -> Any:
        return self.method.protocol or self.lab.protocol

    @property
    def shapes(self) -> list[EpisodeShape]:
        return [self.protocol.shape(shot) for shot in self.protocol.shots]

    @cached_property
    def counts(self) -> dict[str, int]:
        """The number of episodes of each split. Training classes get as many as validation's."""
        cap = self.lab.at(f"evaluate.learners.{self.method.name}.episodes") or sys.maxsize
        own = self.lab.at(f"evaluate.learners.{self.method.name}.val_episodes")
        test, other = self.protocol.test_episodes, own or self.protocol.val_episodes
        return {
            split: min(test if split == "test" else other, cap, self.most_episodes)
            for split in self.method.splits
        }

    @cached_property
    def variations(self) -> list[Variation]:
        """The protocols under `also_score` that apply to it."""
        method, chosen = self.method, self.lab.also.methods
        if method.protocol or method.control or (chosen and method.name not in chosen):
            return []
        every = variations(self.lab, self.dataset)
        return [one for one in every if one.shapes[0].way in method.ways]

    @property
    def recorded_params(self) -> Changes:
        """All the parameters that decide its scores, besides those of its models."""
        also = self.lab.also.model_dump(exclude={"methods"})
        return {
            "evaluate": self.protocol.model_dump(),
            "method": self.method.params,
            "episodes": self.lab.at(f"evaluate.learners.{self.method.name}.episodes"),
            "val_episodes": self.lab.at(f"evaluate.learners.{self.method.name}.val_episodes"),
            "also_score": also if self.variations else None,
        }

    @cached_property
    def hardware(self) -> Hardware:
        return Hardware.pick(self.lab.hardware)

    def shared(self, key: object, make: Callable[[], Any]) -> Any:
        """What `make` gives, once for all the stage's methods that ask with this key."""
        if key not in self.cache:
            self.cache[key] = make()
        return self.cache[key]

    def benchmark(self, split: str, dataset: str = "") -> Benchmark:
        layout = Layout(self.lab.profile, dataset or self.dataset, root=self.lab.root)

        def make() -> Benchmark:
            images = ImageSet.load(layout.split(split))
            if split == "train":
                needed = max(shape.shot + shape.queries for shape in self.shapes)
                images = images.sample(max(TRAIN_IMAGES, needed))
            return Benchmark(images, self.protocol.seed, self.hardware)

        return self.shared(layout.split(split), make)

    def series(
        self,
        learner: Learner,
        shapes: list[EpisodeShape],
        counts: Mapping[str, int],
        variation: Variation | None = None,
    ) -> tuple[list[Series], float]:
        """Each episode's accuracy, and the median seconds of a test episode of the last shape."""
        found, seconds = [], 0.0
        metric, dataset = (variation.metric, variation.dataset) if variation else ("accuracy", "")
        for split, count in counts.items():
            benchmark = self.benchmark(split, dataset)
            words = [self.method.name, self.dataset, split, variation and variation.title]
            scored = benchmark.metrics(learner, shapes, count, ", ".join(filter(None, words)))
            for shape, values in zip(shapes, scored, strict=True):
                task = split, shape.way, shape.shot, metric
                found.append(Series(*task, benchmark.identity(shape), rounded(values["accuracy"])))
            if split == "test":
                seconds = float(np.median(scored[-1]["seconds"]))
        return found, seconds


def rounded(values: np.ndarray, digits: int = 4) -> list:
    """As a list, and short enough to be committed."""
    return np.round(values.astype(float), digits).tolist()

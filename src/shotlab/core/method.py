"""What is scored: a method, and the stage that scores some of them on the same episodes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
from torch import nn

from shotlab.core import also
from shotlab.core.config import Changes
from shotlab.core.draws import Draw
from shotlab.core.layout import SPLITS
from shotlab.core.recipe import Recipe
from shotlab.core.step import Step
from shotlab.data.imageset import ImageSet
from shotlab.data.params import EpisodeShape
from shotlab.evaluation.learner import Learner
from shotlab.evaluation.protocol import Benchmark
from shotlab.evaluation.scores import Series
from shotlab.training.device import Hardware


class Measured(NamedTuple):
    series: list[Series]
    parameters: int
    transductive: bool


@dataclass(frozen=True)
class Method:
    """A row of the results: the recipes that it needs, and how their models become a learner."""

    name: str
    recipes: Sequence[Recipe]

    def learner(self, scoring: "Scoring") -> Learner:
        raise NotImplementedError

    def measure(self, scoring: "Scoring", counts: Mapping[str, int]) -> Measured:
        """On so many episodes of each split."""
        learner = self.learner(scoring)
        series = scoring.series(self.name, learner, scoring.shapes, counts)
        for variation in scoring.variations_of(self):
            series += scoring.varied_series(self.name, learner, variation, counts)
        return Measured(series, learner.parameters, learner.transductive)

    def checks(self, scoring: "Scoring") -> dict[str, float]:
        """What shows, on validation classes, that its work at test time has an effect."""
        return {}

    @property
    def params(self) -> Changes:
        """What decides its scores, besides its models and the protocol."""
        return {}

    @property
    def has_gap(self) -> bool:
        """Whether it is scored on training classes too, for the generalisation gap."""
        return False

    @property
    def extra_images(self) -> int:
        return 0

    def takes(self, way: int) -> bool:
        """Whether its model can tell so many classes apart."""
        return True

    @property
    def control(self) -> bool:
        """Whether it is only there to measure other methods against."""
        return False

    @property
    def commands(self) -> tuple[str, ...]:
        """Which of `predict` and `fit` do with its model what was scored, for any classes."""
        return ()

    @property
    def plain(self) -> str:
        """The stage whose model it scores with nothing added, if it does."""
        return ""


class Scoring(Step):
    """The only reader of test classes. A subclass gives its `stage`, and the methods `offered`."""

    script = artifact = "evaluate"
    memory_advice = "Lower evaluate.queries, evaluate.oracle.extra_images or the size under data"
    metrics: ClassVar[Sequence[str]] = ("accuracy",)
    digits = 4
    # Training classes are scored only for the gap, and this many images of each are enough.
    train_images: int | None = 100
    # False where it has episodes of its own, and not those under `evaluate`.
    varies = True

    def offered(self) -> Sequence[Method]:
        raise NotImplementedError

    def lists(self, name: str) -> bool:
        """Whether params.yaml asks for the method here."""
        return name in self.lab.methods_on(self.dataset)

    @cached_property
    def methods(self) -> list[Method]:
        return [method for method in self.offered() if self.lists(method.name)]

    @property
    def wanted(self) -> bool:  # type: ignore[override]
        return bool(self.methods)

    def needs(self) -> Sequence[Step]:
        return self._behind(self.offered())

    def uses(self) -> Sequence[Step]:
        return [*self._behind(self.methods), *(one.data for one in self.variations if one.data)]

    def _behind(self, methods: Sequence[Method]) -> list[Step]:
        steps = [self.data, *(recipe for method in methods for recipe in method.recipes)]
        return list({step.address: step for step in steps if step}.values())

    @property
    def splits(self) -> list[Path]:
        return self.data.outputs["outs"] if self.data else []

    @property
    def images(self) -> list[Path]:
        """All that it may score on."""
        return self.splits + [also.OtherDownload(self.lab).all_of_them] * self.varies

    @property
    def inputs(self) -> list[Path]:
        return list(dict.fromkeys([*self.images, *super().inputs]))

    @property
    def sections(self) -> list[str]:
        return ["hardware", "evaluate", also.SECTION]

    @property
    def outputs(self) -> dict[str, list[Path]]:
        metrics = self.layout.artifacts(f"evaluate-{self.seed}") / "metrics.json"
        return {"outs": [self.layout.scores("", self.seed).parent], "metrics": [metrics]}

    @cached_property
    def protocol(self) -> Any:
        return self.lab.protocol

    @property
    def shapes(self) -> list[EpisodeShape]:
        return [self.protocol.shape(shot) for shot in self.protocol.shots]

    @cached_property
    def variations(self) -> list[also.Variation]:
        return list(also.variations(self.lab, self.dataset)) if self.varies else []

    def variations_of(self, method: Method) -> list[also.Variation]:
        if method.control or method.name not in (self.lab.also.methods or [method.name]):
            return []
        return [one for one in self.variations if method.takes(one.shapes[0].way)]

    @property
    def logged(self) -> Changes:
        return self.protocol.model_dump()

    def counts(self, method: Method) -> dict[str, int]:
        counts = {"val": self.protocol.val_episodes, "test": self.protocol.test_episodes}
        counts |= {"train": counts["val"]} if method.has_gap else {}
        cap = self.lab.at(f"evaluate.learners.{method.name}.episodes")
        return {split: min(count, cap or count) for split, count in counts.items()}

    def draws(self) -> Iterator[Draw]:
        extra = max(method.extra_images for method in self.methods)
        for shape in self.shapes:
            yield from (
                Draw(split, shape, "evaluate", extra * (split != "train")) for split in SPLITS
            )
        for shape in (shape for one in self.variations if not one.data for shape in one.shapes):
            yield from (Draw(split, shape, f"evaluate or {also.SECTION}") for split in also.SPLITS)

    def series(
        self, name: str, learner: Learner, shapes: list[EpisodeShape], counts: Mapping[str, int]
    ) -> list[Series]:
        found = []
        for split, count in counts.items():
            benchmark = self.benchmarks[split]
            scored = benchmark.metrics(learner, shapes, count, f"{self.title}, {name}, {split}")
            for shape, values in zip(shapes, scored, strict=True):
                task, episodes = (split, shape.way, shape.shot), benchmark.identity(shape)
                found += [Series(*task, m, episodes, self.short(values[m])) for m in self.metrics]
            if split == "test":
                self.episode_ms[name] = round(1000 * float(np.median(scored[-1]["seconds"])), 3)
        return found

    def varied_series(
        self, name: str, learner: Learner, variation: also.Variation, counts: Mapping[str, int]
    ) -> Iterator[Series]:
        for split in also.SPLITS:
            benchmark = (
                self._other(variation.data, split) if variation.data else self.benchmarks[split]
            )
            title = f"{self.title}, {name}, {split}, {variation.title}"
            scored = benchmark.accuracies(learner, variation.shapes, counts[split], title)
            for shape, values in zip(variation.shapes, scored, strict=True):
                task = split, shape.way, shape.shot, variation.metric
                yield Series(*task, benchmark.identity(shape), self.short(values))

    def _other(self, data: also.OtherDownload, split: str) -> Benchmark:
        if (path := data.layout.split(split)) not in self._others:
            self._others[path] = Benchmark(ImageSet.load(path), self.protocol.seed, self.hardware)
        return self._others[path]

    @cached_property
    def _others(self) -> dict[Path, Benchmark]:
        return {}

    def short(self, values: np.ndarray) -> list:
        return np.round(values.astype(float), self.digits).tolist()

    def headline(self, series: Series) -> str:
        """The end of the name under which DVC and MLflow show it, or nothing to leave it out."""
        return f"{series.shot}shot" * (
            (series.way, series.metric) == (self.protocol.way, "accuracy")
        )

    def details(self) -> Changes:
        """What the report needs besides the scores."""
        return {}

    @cached_property
    def hardware(self) -> Hardware:
        return Hardware.pick(self.lab.hardware)

    @cached_property
    def episode_ms(self) -> dict[str, float]:
        """Each scored method's median time for a test episode of the last shape."""
        return {}

    @cached_property
    def stems(self) -> dict[str, nn.Module]:
        """The frozen stems that its methods have loaded, by their recipe."""
        return {}

    @cached_property
    def benchmarks(self) -> dict[str, Benchmark]:
        images = dict(zip(SPLITS, map(ImageSet.load, self.splits), strict=True))
        if self.train_images:
            needed = max(shape.shot + shape.queries for shape in self.shapes)
            images["train"] = images["train"].sample(max(self.train_images, needed))
        return {name: Benchmark(images[name], self.protocol.seed, self.hardware) for name in SPLITS}

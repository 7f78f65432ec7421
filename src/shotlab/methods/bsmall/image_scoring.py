"""Scoring Conv-4 on episodes: under both kinds of batch norm, pruned, and as training left it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from shotlab.core.draws import Draw
from shotlab.core.layout import SPLITS
from shotlab.core.method import Measured, Method, Scoring
from shotlab.core.step import Axes, Step
from shotlab.data.params import EpisodeShape
from shotlab.evaluation.learner import Learner
from shotlab.evaluation.protocol import Benchmark
from shotlab.evaluation.scores import Series
from shotlab.methods.bsmall.classification import few
from shotlab.methods.bsmall.core.params import ImageModel
from shotlab.methods.bsmall.core.posterior import load_posterior
from shotlab.methods.bsmall.core.sparse import SparseModel
from shotlab.methods.bsmall.image_recipes import ImageRecipe, VariantRecipe
from shotlab.methods.bsmall.learners import NoisyLearner, adapted_learner
from shotlab.methods.bsmall.params import VARIANTS, ImageProtocol, Variants
from shotlab.methods.bsmall.scoring import SparseMethod, SparseScoring, kept_parameters


@dataclass(frozen=True)
class ImageMethod(SparseMethod):
    recipes: tuple[ImageRecipe, ...]
    transductive: bool = True

    def measure(self, scoring: Scoring, counts: Mapping[str, int]) -> Measured:
        scoring, series = cast(ImageScoring, scoring), list[Series]()
        for setting in self.settings:
            model, learner = self.trained(setting)
            series += self.size(model, scoring, setting.way, setting.shot)
            if "train" in counts:
                scoring.train_on(setting)
            series += scoring.series(self.name, learner, [scoring.shape(setting)], counts)
        return Measured(series, kept_parameters(model), self.transductive)

    def trained(self, setting: ImageModel) -> tuple[SparseModel, Learner]:
        model, hardware = self.model(*[setting.name] * len(self.recipes)), self.recipes[0].hardware
        return model, adapted_learner(model, setting, hardware, transductive=self.transductive)

    @property
    def settings(self) -> list[ImageModel]:
        return self.recipes[0].models(self.recipes[0].seed)

    @property
    def has_gap(self) -> bool:
        return self.transductive and len(self.recipes) == 1


@dataclass(frozen=True)
class Unpruned(ImageMethod):
    """B-SMALL with all its weights. If `noisy`, it is tested as the authors' code tests it."""

    noisy: bool = False
    has_gap = False

    def trained(self, setting: ImageModel) -> tuple[SparseModel, Learner]:
        file, hardware = self.recipes[0].posterior_file(setting.name), self.recipes[0].hardware
        learner, architecture, params = load_posterior(file, hardware)
        model = SparseModel.of(learner.model, architecture, params.test_steps, params.inner_lr, 0)
        if self.noisy and params.dropout:
            return model, NoisyLearner(learner, params.test_steps, params.dropout.kl_weight)
        return model, adapted_learner(model, setting, hardware, transductive=True)


class ImageScoring(SparseScoring):
    stage, metrics, train_images = "evaluate_bsmall", ("accuracy", "loss"), None
    over: Axes = {"d": "${bsmall.datasets}", "s": "${seeds}"}
    memory_advice = "Lower bsmall.evaluate.images.queries"

    def recipe(self, name: str) -> ImageRecipe:
        return ImageRecipe(self.lab, self.dataset, self.seed, name)

    def offered(self) -> Sequence[Method]:
        trained = {name: (self.recipe(name),) for name in self.bsmall.methods}
        methods = [ImageMethod(name, recipes) for name, recipes in trained.items()]
        methods += [ImageMethod(f"{name}_inductive", one, False) for name, one in trained.items()]
        if self.bsmall.compares:
            methods.append(ImageMethod("maml_pruned", trained["maml"] + trained["bsmall"]))
        if own := trained.get("bsmall"):
            methods += [Unpruned("bsmall_unpruned", own), Unpruned("bsmall_noisy", own, noisy=True)]
        return methods

    def lists(self, name: str) -> bool:
        return bool(self.bsmall.models_on(self.dataset, "maml", self.seed))

    def needs(self) -> Sequence[Step]:
        return [self.recipe("")]

    def draws(self) -> Iterator[Draw]:
        for method in cast(list[ImageMethod], self.methods):
            names = f"{method.recipes[0].section} or bsmall.evaluate.images"
            for one in method.settings:
                yield from (Draw(split, self.shape(one), names) for split in SPLITS)

    def problems(self) -> Iterator[str]:
        for method in cast(list[ImageMethod], self.methods):
            for one in method.settings:
                if one.images and one.images < (needed := one.shot + self.protocol.queries):
                    yield (
                        f"{method.recipes[0].section} has {one.images} images a class, and scoring "
                        f"its gap needs {needed}.\n"
                        "Raise them, or lower bsmall.evaluate.images.queries."
                    )

    def train_on(self, setting: ImageModel) -> None:
        """Score training classes on just the images that this model has seen."""
        images = few(self.recipe("").images, setting)
        self.benchmarks["train"] = Benchmark(images, self.protocol.seed, self.hardware)

    def shape(self, setting: ImageModel) -> EpisodeShape:
        return setting.shape.changed({"queries": self.protocol.queries})

    def headline(self, series: Series) -> str:
        return f"{series.way}way_{series.shot}shot" * (series.metric == "accuracy")

    @property
    def protocol(self) -> ImageProtocol:
        return self.bsmall.evaluate.images

    @property
    def inputs(self) -> list[Path]:
        return [*self.splits, self.folder.parent]

    @property
    def sections(self) -> list[str]:
        return ["hardware.device", "bsmall.methods", "bsmall.evaluate.images"]


class VariantScoring(ImageScoring):
    stage, branch = "evaluate_variants", VARIANTS

    def recipe(self, name: str) -> ImageRecipe:
        return VariantRecipe(self.lab, self.dataset, self.seed, name)

    def offered(self) -> Sequence[Method]:
        return [ImageMethod(name, (self.recipe(name),)) for name in self.lab.at(VARIANTS, {})]

    def lists(self, name: str) -> bool:
        return self.lab.section(VARIANTS, Variants)[name].runs(self.dataset, self.training_seed)

    @property
    def sections(self) -> list[str]:
        return ["hardware.device", "bsmall.evaluate.images", VARIANTS]

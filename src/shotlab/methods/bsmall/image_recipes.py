"""Meta-training Conv-4: the paper's settings, and variants of them."""

from collections.abc import Iterator
from pathlib import Path

from shotlab.core.config import Changes
from shotlab.core.draws import Counts, Draw
from shotlab.core.recipe import Training
from shotlab.core.step import Axes
from shotlab.methods.bsmall.classification import Classification
from shotlab.methods.bsmall.core.job import MetaJob
from shotlab.methods.bsmall.core.params import ImageModel
from shotlab.methods.bsmall.core.posterior import save_posterior
from shotlab.methods.bsmall.params import VARIANTS, Variant
from shotlab.methods.bsmall.recipes import MetaRecipe
from shotlab.training.loop import SCORE


class ImageRecipe(MetaRecipe):
    """Conv-4, once for each of the data set's settings. The study tunes the first for all."""

    stage, tuned_by, model = "bsmall", "tune_bsmall", ImageModel
    over: Axes = {"d": "${bsmall.datasets}", "s": "${seeds}", "m": "${bsmall.methods}"}
    curves, drawn, own_validation = ("train_loss", SCORE, "sparsity"), [SCORE], "validation_tasks"
    memory_advice = "Raise micro_batches, or lower queries, under bsmall.classification"

    def models(self, seed: int | None = None) -> list[ImageModel]:
        """Those of that seed, or of any."""
        return self.bsmall.models_on(self.dataset, self.name, seed, self.tuned)

    @property
    def params(self) -> ImageModel:
        return self.models()[0]

    def job(self) -> MetaJob:
        return self._training(self.params).job

    def trainings(self) -> Iterator[Training]:
        return map(self._training, self.models(self.seed))

    def _training(self, model: ImageModel) -> Training:
        problem = Classification(self.images, self.split("val"), model, self.hardware)
        return self.training(model.name, problem, model.dropout)

    def save(self, training: Training) -> Changes:
        if training.job.dropout:
            save_posterior(self.posterior_file(training.name), training.job, self.fingerprint)
        return super().save(training)

    def posterior_file(self, name: str) -> Path:
        return self.model_file(f"posterior/{name}")

    def check_episodes(self, counts: Counts) -> None:
        super().check_episodes(counts)
        for model in self.models():
            if model.classes and model.classes > (there := len(counts["train"])):
                raise self.lab.error(
                    f"{self.section} asks for {model.classes} classes, and {self.dataset} has "
                    f"{there} to train on."
                )

    def draws(self) -> Iterator[Draw]:
        for model in self.models():
            yield from (Draw(split, model.shape, self.section) for split in ("train", "val"))

    @property
    def section(self) -> str:
        return f"bsmall.settings.{self.dataset}"

    @property
    def study_place(self) -> str:  # type: ignore[override]
        return f"bsmall.tune.{self.dataset}.{self.name}"

    @property
    def artifact(self) -> str:
        return self.name

    @property
    def logged(self) -> Changes:
        return {model.name: model.model_dump() for model in self.models(self.seed)}

    @property
    def sections(self) -> list[str]:
        own = ["classification", f"settings.{self.dataset}", f"dropout.{self.name}"]
        return ["hardware.device", *(f"bsmall.{name}" for name in own)]


class VariantRecipe(ImageRecipe):
    stage, tuned_by, branch = "bsmall_variant", "tune_variant", VARIANTS
    over: Axes = {**ImageRecipe.over, "m": "${bsmall_variants}"}

    def models(self, seed: int | None = None) -> list[ImageModel]:
        return [self.lab.section(self.section, Variant).model(self.bsmall).changed(self.tuned)]

    @property
    def section(self) -> str:
        return f"{VARIANTS}.{self.name}"

    @property
    def study_place(self) -> str:  # type: ignore[override]
        return f"{self.section}.tune"

    @property
    def inputs(self) -> list[Path]:
        """Only some variants have a study, and DVC takes one list for them all."""
        return [*self.needs()[0].product, self.layout.artifacts("tune")]

    @property
    def sections(self) -> list[str]:
        return ["hardware.device", "bsmall.classification", "bsmall.dropout", self.section]

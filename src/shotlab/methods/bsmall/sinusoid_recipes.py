"""Meta-training the regression."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from shotlab.core.config import Changes
from shotlab.core.recipe import Study, Training
from shotlab.core.step import Axes, Step
from shotlab.methods.bsmall.core.params import MetaParams, SinusoidModel
from shotlab.methods.bsmall.params import SINUSOID
from shotlab.methods.bsmall.recipes import MetaRecipe
from shotlab.methods.bsmall.sinusoids import Sinusoids
from shotlab.methods.bsmall.steps import OnSinusoids


class OfSinusoids(OnSinusoids, MetaRecipe):
    score, minimise = Sinusoids.score, True
    curves, drawn = ("train_loss", score, "sparsity"), [score]
    memory_advice = "Raise bsmall.sinusoid.training.micro_batches"

    @property
    def sections(self) -> list[str]:
        return ["hardware.device", "bsmall.methods", "bsmall.sinusoid"]


class SinusoidTrial(OfSinusoids):
    """One method, for its study alone."""

    stage = tuned_by = "tune_sinusoid"
    over: Axes = {"m": "${bsmall.methods}"}
    model = SinusoidModel

    @property
    def params(self) -> SinusoidModel:
        return self.bsmall.sinusoid_model(self.name).changed(self.tuned)

    def trainings(self) -> Iterator[Training]:
        yield self.training(self.name, Sinusoids(self.params, self.hardware), self.params.dropout)

    @property
    def study_place(self) -> str:  # type: ignore[override]
        return f"bsmall.tune.{SINUSOID}.{self.name}"


class SinusoidRecipe(OfSinusoids):
    """Both methods, each with its study's winner, and the sweep of the KL's weight."""

    stage = "bsmall_sinusoid"
    over: Axes = {"s": "${bsmall.sinusoid_seeds}"}

    @property
    def params(self) -> MetaParams:
        return self.bsmall.sinusoid.training

    def trial(self, method: str) -> SinusoidTrial:
        return SinusoidTrial(self.lab, name=method)

    def take_winners(self) -> None:
        studies = {method: self.trial(method).study() for method in self.bsmall.methods}
        self.tuned = {method: study.winner() for method, study in studies.items() if study}

    def trainings(self) -> Iterator[Training]:
        models: dict[str, SinusoidModel] = {
            method: self.bsmall.sinusoid_model(method).changed(self.tuned.get(method, {}))
            for method in self.bsmall.methods
        }
        for weight, name in self.bsmall.sweep(self.training_seed).items():
            swept = models["bsmall"].changed({"dropout.kl_weight": weight, "sparsity": None})
            models.setdefault(name, swept)
        for name, model in models.items():
            yield self.training(name, Sinusoids(model, self.hardware), model.dropout)

    def save(self, training: Training) -> Changes:
        if training.name == "bsmall":
            training.job.export(0).save(self.model_file("bsmall_unpruned"), self.fingerprint)
        return super().save(training)

    def needs(self) -> Sequence[Step]:
        return [Study(self.trial(""))]

    def uses(self) -> Sequence[Step]:
        return list(filter(None, (self.trial(method).study() for method in self.bsmall.methods)))

    @property
    def inputs(self) -> list[Path]:
        return [self.layout.artifacts("tune")]

    @property
    def artifact(self) -> str:
        return SINUSOID

    @property
    def logged(self) -> Changes:
        return self.bsmall.sinusoid.model_dump() | {"tuned": self.tuned}

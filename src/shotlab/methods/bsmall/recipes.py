"""What the stages that train MAML and B-SMALL share. Each may train several models."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from shotlab.core.config import Changes
from shotlab.core.draws import Draw
from shotlab.core.recipe import Recipe, Study, Training
from shotlab.core.space import StudyParams
from shotlab.core.step import Step
from shotlab.methods.bsmall.core.job import MetaJob, Problem
from shotlab.methods.bsmall.core.params import DropoutParams
from shotlab.methods.bsmall.core.sparse import SparseModel
from shotlab.methods.bsmall.steps import BsmallStep, lost_layers


class MetaRecipe(BsmallStep, Recipe):
    """It has a study where params.yaml describes one, at `study_place`."""

    study_place = ""

    def training(self, name: str, problem: Problem, dropout: DropoutParams | None) -> Training:
        params = problem.params.model_dump(exclude={"dropout"})
        params |= dropout.model_dump() if dropout else {}
        return Training(MetaJob(problem, dropout, self.training_seed), name, params)

    def job(self) -> MetaJob:
        return next(self.trainings()).job

    def save(self, training: Training) -> Changes:
        (model := training.job.export()).save(self.model_file(training.name), self.fingerprint)
        return {"lost_layers": lost_layers(model, training.name)}

    def load(self, name: str) -> SparseModel:
        return SparseModel.load(self.model_file(name), self.hardware.device)

    def draws(self) -> Iterator[Draw]:
        yield from ()

    def study(self) -> Study | None:
        return Study(self) if self.study_place and self.lab.at(self.study_place) else None

    def study_params(self) -> StudyParams:
        return self.lab.section(self.study_place, StudyParams)

    def needs(self) -> Sequence[Step]:
        return list(filter(None, [self.data, Study(self) if self.tuned_by else None]))

    def uses(self) -> Sequence[Step]:
        return list(filter(None, [self.data, self.study()]))

    @property
    def study_sections(self) -> list[str]:
        return ["bsmall.tune", self.study_place]

    @property
    def study_artifact(self) -> str:
        return f"tune/{self.name}"

    @property
    def context(self) -> Changes:
        return {}

    @property
    def product(self) -> list[Path]:
        return [self.folder / "models"]

    @property
    def outputs(self) -> dict[str, list[Path]]:
        return super().outputs | {"plots": [self.folder / "curves"]}

"""The stages that distil `best` into one network, and score that."""

from collections.abc import Sequence
from typing import cast

from shotlab.core.config import Changes
from shotlab.core.hashing import derive_seed
from shotlab.core.method import Method
from shotlab.core.step import Axes, Step
from shotlab.methods.baselines.network import Fixed
from shotlab.methods.best.member.params import MuonParams
from shotlab.methods.best.member.recipe import MuonRecipe
from shotlab.methods.best.network import BestNetwork
from shotlab.methods.best.recipe import BestScoring, ReadoutRecipe
from shotlab.methods.best.single.job import SingleJob

SINGLE = "best_single"


class SingleRecipe(MuonRecipe):
    stage = branch = SINGLE
    over: Axes = {"d": f"${{{SINGLE}}}", "s": "${seeds}"}
    artifact, model, network = "student", MuonParams, BestNetwork
    prepares_images = True
    memory_advice = f"Raise micro_batches under {SINGLE}, or lower its batch_size"

    @property
    def teacher(self) -> ReadoutRecipe:
        return ReadoutRecipe(self.lab, self.dataset, self.seed)

    def starts_from(self) -> Sequence[Step]:
        return [self.teacher]

    @property
    def section(self) -> str:
        return f"{SINGLE}.{self.dataset}"

    @property
    def logged(self) -> Changes:
        return {SINGLE: self.params.model_dump(), **self.context}

    def job(self) -> SingleJob:
        seed = derive_seed(self.training_seed, SINGLE)
        return SingleJob(self.teacher.load(), self.images, self.validation, self.params, seed)

    def load(self) -> BestNetwork:
        student = cast(BestNetwork, super().load())
        student.stem.backbones[0].compiled = all(self.teacher.compiled)
        return student


class SingleScoring(BestScoring):
    stage, branch, over = f"evaluate_{SINGLE}", SINGLE, SingleRecipe.over

    def offered(self) -> Sequence[Method]:
        return [Fixed(SINGLE, (SingleRecipe(self.lab, self.dataset, self.seed),))]

"""`best_trainval`: the same recipe, trained on the validation classes too."""

from functools import cached_property

import numpy as np

from shotlab.core.config import Changes
from shotlab.core.method import Method
from shotlab.core.recipe import Recipe
from shotlab.core.step import Axes
from shotlab.data.imageset import ImageSet
from shotlab.methods.baselines.network import Fixed
from shotlab.methods.best.member.recipe import MemberRecipe
from shotlab.methods.best.recipe import BestScoring, ReadoutRecipe

TRAINVAL = "best_trainval"
OVER: Axes = {"d": f"${{{TRAINVAL}}}", "s": "${seeds}"}


class OnBothSplits(Recipe):
    branch, over = TRAINVAL, OVER

    @cached_property
    def images(self) -> ImageSet:
        train, val = self.split("train"), self.split("val")
        counts = train.counts | {f"val/{name}": count for name, count in val.counts.items()}
        return ImageSet(np.concatenate([train.images, val.images]), counts)

    @property
    def label(self) -> str:
        return f"{TRAINVAL} {self.artifact}"


class TrainvalMember(OnBothSplits, MemberRecipe):
    stage = f"{TRAINVAL}_member"
    over: Axes = {**MemberRecipe.over, **OVER}
    tuned: Changes = {"keep": "last"}  # No classes are left to choose a checkpoint by.


class TrainvalReadout(OnBothSplits, ReadoutRecipe):
    stage, members_by = TRAINVAL, TrainvalMember


class Apart(Fixed):
    """It has had more classes than the other methods, so it stays out of the leaderboard."""

    has_gap, control, commands = False, True, ()


class TrainvalScoring(BestScoring):
    stage, branch, over = f"evaluate_{TRAINVAL}", TRAINVAL, OVER

    def offered(self) -> list[Method]:
        return [Apart(TRAINVAL, (TrainvalReadout(self.lab, self.dataset, self.seed),))]

    def counts(self, method: Method) -> dict[str, int]:
        """It knows the validation classes, so a score on them would mislead."""
        return {"test": super().counts(method)["test"]}

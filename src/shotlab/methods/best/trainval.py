"""`best_trainval`: the same recipe, trained on the validation classes too."""

from functools import cached_property

import numpy as np

from shotlab.config import Changes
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
        return ImageSet(np.concatenate([train.images, val.images]), train.counts | val.counts)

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
    """Its validation scores are on classes that it knows, so it enters no ranking or choice."""

    has_gap, control, commands = False, True, ()


class TrainvalScoring(BestScoring):
    stage, branch, over = f"evaluate_{TRAINVAL}", TRAINVAL, OVER

    def offered(self) -> list[Method]:
        return [Apart(TRAINVAL, (TrainvalReadout(self.lab, self.dataset, self.seed),))]

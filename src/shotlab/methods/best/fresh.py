"""A fresh test: the first data set's recipe, unchanged, on another data set."""

from collections.abc import Iterator

from shotlab.core.step import Axes, Download, Step
from shotlab.methods.best.member.recipe import MemberRecipe
from shotlab.methods.best.recipe import BEST, BestScoring, ReadoutRecipe

FRESH = "best_fresh"
LISTED = f"${{{FRESH}}}"


class FreshDownload(Download):
    stage, branch = f"{FRESH}_download", FRESH
    over: Axes = {"d": LISTED}


class OnFreshData(Step):
    branch = FRESH
    over: Axes = {"d": LISTED, "s": "${seeds}"}

    @property
    def data(self) -> Download:
        return FreshDownload(self.lab, self.dataset)


class FreshMember(OnFreshData, MemberRecipe):
    stage = f"{FRESH}_member"
    over: Axes = {**MemberRecipe.over, "d": LISTED}


class FreshReadout(OnFreshData, ReadoutRecipe):
    stage, members_by = FRESH, FreshMember

    @property
    def section(self) -> str:
        return f"{BEST}.{self.lab.datasets[0]}"

    def problems(self) -> Iterator[str]:
        if self.dataset in self.lab.at(BEST):
            yield f"{self.dataset} is under both {BEST} and {FRESH}. Keep it in one."
        yield from super().problems()


class FreshScoring(OnFreshData, BestScoring):
    stage, readout_by = f"evaluate_{FRESH}", FreshReadout

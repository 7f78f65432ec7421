"""The stages that join `best`'s networks under their readout, and score that."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import cast

from shotlab.core.config import Changes
from shotlab.core.hashing import derive_seed
from shotlab.core.method import Method, Scoring
from shotlab.core.step import Axes, Step
from shotlab.methods.baselines.network import Fixed, NetworkRecipe, Ready
from shotlab.methods.best.member.network import Member
from shotlab.methods.best.member.recipe import MemberRecipe
from shotlab.methods.best.network import BestNetwork, ensemble_of
from shotlab.methods.best.params import BestParams

BEST = "best"


class ReadoutRecipe(NetworkRecipe):
    stage = branch = BEST
    over: Axes = {"d": "${best}", "s": "${seeds}"}
    artifact, model, network, shared = "readout", BestParams, BestNetwork, False
    members_by = MemberRecipe

    def member(self, name: str) -> MemberRecipe:
        return self.members_by(self.lab, self.dataset, self.seed, name)

    def starts_from(self) -> Sequence[Step]:
        return [self.member("")]

    def uses(self) -> Sequence[Step]:
        return [self.member(name) for name in self.lab.at("best_members", {})]

    def problems(self) -> Iterator[str]:
        for name in self.params.members:
            if name not in self.lab.at("best_members", {}):
                yield f"{self.section} reads {name}, which has no entry under best_members."
        for name in self.params.turns:
            if name not in self.params.members:
                yield (
                    f"{self.section} has turns for {name}, which is not one of its members. "
                    f"Name one of {', '.join(self.params.members)}."
                )

    @property
    def inputs(self) -> list[Path]:
        return [*self.member("").inputs, self.member("").folder]

    @property
    def section(self) -> str:
        return f"{BEST}.{self.dataset}"

    @property
    def logged(self) -> Changes:
        return {BEST: self.params.model_dump(), **self.context}

    def job(self) -> Ready:
        return Ready(self.fitted(self.params), self.validation)

    def fitted(self, params: BestParams) -> BestNetwork:
        members = {name: cast(Member, self.member(name).load()) for name in params.members}
        seed = derive_seed(self.training_seed, BEST)
        return ensemble_of(members, params, self.images, self.hardware, seed)

    def load(self) -> BestNetwork:
        return self.as_trained(cast(BestNetwork, super().load()))

    @property
    def compiled(self) -> list[bool]:
        """Member by member."""
        return [self.member(name).params.compiles(self.hardware) for name in self.params.members]

    def as_trained(self, network: BestNetwork) -> BestNetwork:
        """With each backbone compiled if its member is."""
        for backbone, compiled in zip(network.stem.backbones, self.compiled, strict=True):
            backbone.compiled = compiled
        return network


class BestScoring(Scoring):
    stage, branch, over = "evaluate_best", BEST, ReadoutRecipe.over
    readout_by = ReadoutRecipe

    def offered(self) -> Sequence[Method]:
        return [Fixed(BEST, (self.readout_by(self.lab, self.dataset, self.seed),))]

    def lists(self, name: str) -> bool:
        return True

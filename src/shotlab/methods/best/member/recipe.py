"""The stage that trains one of `best`'s networks."""

from shotlab.core.config import Changes
from shotlab.core.hashing import derive_seed
from shotlab.core.recipe import Training
from shotlab.core.step import Axes
from shotlab.methods.baselines.network import NetworkRecipe
from shotlab.methods.best.member.job import MemberJob
from shotlab.methods.best.member.network import Member
from shotlab.methods.best.member.params import MemberParams


class MuonRecipe(NetworkRecipe):
    def save(self, training: Training) -> Changes:
        return super().save(training) | {"operations": training.job.operations}


class MemberRecipe(MuonRecipe):
    stage, branch = "best_member", "best"
    over: Axes = {"d": "${best}", "s": "${seeds}", "m": "${best_members}"}
    model, network = MemberParams, Member
    memory_advice = "Raise the member's micro_batches under best_members, or lower its batch_size"

    @property
    def section(self) -> str:
        return f"best_members.{self.name}"

    @property
    def artifact(self) -> str:
        return f"members/{self.name}"

    @property
    def logged(self) -> Changes:
        return {"member": self.params.model_dump(), **self.context}

    def job(self) -> MemberJob:
        seed = derive_seed(self.training_seed, self.name)
        return MemberJob(self.images, self.validation, self.params, seed)

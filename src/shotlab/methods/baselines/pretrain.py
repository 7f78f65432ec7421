"""Train a ResNet-12 on the training classes, or take the network that `pretrain.stem` names."""

from collections.abc import Iterator

from shotlab.core.draws import Draw
from shotlab.core.lab import Lab
from shotlab.core.layout import shared_root
from shotlab.core.params_file import explained
from shotlab.methods.baselines.network import NetworkRecipe, Ready
from shotlab.models.given import given_network
from shotlab.training.loop import Job
from shotlab.training.pretrain import PretrainJob
from shotlab.training.pretrain_params import PretrainParams


def pretrain_on(lab: Lab, dataset: str) -> PretrainParams:
    written = lab.section("pretrain", PretrainParams)
    with explained(lab.path, PretrainParams, f"data.{dataset}.pretrain"):
        return written.changed(lab.data[dataset].pretrain)


class Pretrain(NetworkRecipe):
    stage = "pretrain"
    memory_advice = "Raise pretrain.micro_batches, or lower pretrain.batch_size"
    reads_outside = True

    @property
    def params(self) -> PretrainParams:
        return pretrain_on(self.lab, self.dataset)

    @property
    def sections(self) -> list[str]:
        return [*super().sections, f"data.{self.dataset}"]

    @property
    def named_files(self) -> list[str]:
        """A Hub model's name is none, unless it is a folder's."""
        if not (stem := self.params.stem):
            return []
        return [stem.hub] * (shared_root() / stem.hub).is_dir() if stem.hub else [str(stem.weights)]

    def draws(self) -> Iterator[Draw]:
        if self.params.objective == "episodes":
            yield Draw("train", self.params.episode, "pretrain.episode")
        yield from super().draws()

    def job(self) -> Job:
        if self.params.stem:
            return Ready(given_network(self.params, self.size, shared_root()), self.validation)
        return PretrainJob(self.images, self.validation, self.params, self.training_seed)

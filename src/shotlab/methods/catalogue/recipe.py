"""How the methods are trained: from random weights, with `protonet`'s optimiser and parameters."""

from collections.abc import Iterator
from typing import Any

from pydantic import PositiveInt

from shotlab.core.config import Changes
from shotlab.core.draws import Draw
from shotlab.data.params import EpisodeShape
from shotlab.methods.baselines.network import NetworkRecipe
from shotlab.methods.catalogue.network import CatalogueNetwork
from shotlab.methods.protonet import ProtonetJob, ProtonetParams
from shotlab.training.pretrain_params import PretrainParams

BRANCH = "trained"


class EpisodicParams(ProtonetParams):
    """`validation_episodes` is a cap on `validation.episodes`."""

    validation_episodes: PositiveInt | None = None
    episode: EpisodeShape = EpisodeShape(way=5, shot=5, queries=10)
    episodes_per_step: PositiveInt = 1


class CatalogueRecipe(NetworkRecipe):
    """Its stage and its section have the method's name. `trainer` has the loss."""

    branch, shared = BRANCH, False
    network: type[CatalogueNetwork]
    trainer: type[ProtonetJob] = ProtonetJob
    # What the method fixes of the training loop's parameters.
    fixed: Changes = {}

    def __init_subclass__(cls) -> None:
        if "network" in vars(cls):
            cls.stage, cls.model = cls.network.method, cls.network.model
            cls.memory_advice = f"Lower the filters, or the images of a step, under {cls.stage}"

    @property
    def training(self) -> PretrainParams:
        own: dict[str, Any] = self.params.model_dump(include=set(PretrainParams.model_fields))
        return PretrainParams.model_validate(own | self.fixed)

    def draws(self) -> Iterator[Draw]:
        if self.training.objective == "episodes":
            yield Draw("train", self.training.episode, f"{self.section}.episode")
        yield from super().draws()

    def problems(self) -> Iterator[str]:
        yield from self.cannot_take(self.lab.validation.way, "validation.way")

    def cannot_take(self, way: int, place: str) -> Iterator[str]:
        """Why its model cannot tell so many classes apart, as `place` asks."""
        yield from ()

    def job(self) -> ProtonetJob:
        count = self.validation.params.episodes
        cap = getattr(self.params, "validation_episodes", None) or count
        return self.trainer(
            self.images,
            self.validation.changed(episodes=min(count, cap)),
            self.training,
            self.training_seed,
            lambda: self.network(self.params, self.size),
        )

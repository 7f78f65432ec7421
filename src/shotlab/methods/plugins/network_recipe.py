"""Training a plug-in backbone, head or whole method."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from numbers import Real
from typing import Any, cast

from torch import Tensor, nn
from torch.optim import Optimizer

from shotlab.core.config import Changes
from shotlab.core.draws import Draw
from shotlab.core.step import Step
from shotlab.errors import ShotlabError
from shotlab.methods.baselines.pretrain import Pretrain, pretrain_on
from shotlab.methods.metadapt.search.params import SearchParams
from shotlab.methods.plugins.building import shaped
from shotlab.methods.plugins.hooks import hooks_of
from shotlab.methods.plugins.networks import PluginNetwork
from shotlab.methods.plugins.params import PluginTraining
from shotlab.methods.plugins.steps import PluginRecipe
from shotlab.training.params import SGDParams
from shotlab.training.pretrain import Batch, PretrainJob

FROM_THE_SEARCH = {*SGDParams.model_fields, "episode", "episodes_per_step"}


class PluginJob(PretrainJob):
    """With the plug-in's own `loss`, `optimizer` and `lr_factor`, where its class has them."""

    network: PluginNetwork
    params: PluginTraining

    @cached_property
    def hooks(self) -> dict[str, Callable]:
        also = ["embed"] if self.params.kind == "method" else []
        return hooks_of(self.network.plugin, self.params, also)

    def rate(self, step: int) -> float:
        if not (own := self.hooks.get("lr_factor")):
            return super().rate(step)
        factor = own(done := step / self.steps)
        if not (isinstance(factor, Real) and 0 <= float(factor) < math.inf):
            raise ShotlabError(
                f"{self.params.use}.lr_factor({done:g}) returned {factor!r}. It must return a "
                "float that is 0 or more."
            )
        return self.params.lr * float(factor)

    def loss(self, batch: Batch) -> Tensor:
        own = self.hooks.get("loss")
        return shaped(own(batch), self.params, ".loss") if own else super().loss(batch)

    def optimizer(self, weights: list[nn.Parameter]) -> Optimizer:
        own = self.hooks.get("optimizer")
        optimizer = own(weights, self.params.lr) if own else super().optimizer(weights)
        if not isinstance(optimizer, Optimizer):
            raise ShotlabError(f"{self.params.use}.optimizer must return a torch Optimizer.")
        return optimizer


class BackboneRecipe(PluginRecipe):
    """It is pre-trained in ResNet-12's place."""

    section, model, network = "pretrain", PluginTraining, PluginNetwork

    def counterpart(self) -> Changes:
        values = pretrain_on(self.lab, self.dataset).model_dump()
        return values | {"kind": self.kind, "size": self.size, "stem": None}

    @property
    def sections(self) -> list[str]:
        return [*super().sections, f"data.{self.dataset}"]

    def draws(self) -> Iterator[Draw]:
        yield from super().draws()
        if self.params.objective == "episodes":
            yield Draw("train", self.params.episode, self.place)

    def builder(self, params: PluginTraining) -> Callable[[], PluginNetwork]:
        return lambda: PluginNetwork(params)

    def job(self) -> PluginJob:
        params = cast(PluginTraining, self.stored)
        build = self.builder(params)
        return PluginJob(self.images, self.validation, params, self.training_seed, build)


class EpisodicRecipe(BackboneRecipe):
    """A head or a method starts from the pre-trained network, and learns as the search does."""

    section, trials_of = "search", "tune"

    @property
    def pretrain(self) -> Pretrain:
        return Pretrain(self.lab, self.dataset, self.seed)

    def starts_from(self) -> Sequence[Step]:
        return [self.pretrain, *super().starts_from()]

    def counterpart(self) -> Changes:
        values: dict[str, Any] = super().counterpart()
        values |= self.pretrain.params.model_dump(include={"stem"})
        values |= self.lab.section("search", SearchParams).model_dump(include=FROM_THE_SEARCH)
        return values | {"objective": "episodes", "label_smoothing": 0.0}

    def problems(self) -> Iterator[str]:
        yield from super().problems()
        if self.params.objective != "episodes":
            yield f"{self.place} learns from episodes. Take objective out of its training."

    def builder(self, params: PluginTraining) -> Callable[[], PluginNetwork]:
        start = self.pretrain.load()
        stem = start.pretrain.model_dump(include={"stem"})  # With the scale of its pixels.
        return lambda: PluginNetwork(params.changed(stem), start.hub, start)

"""The stage that runs a positive control, with MetAdapt's own jobs on planted features."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import torch
from torch import Tensor, nn

from shotlab.core.config import Changes, Params
from shotlab.core.draws import Draw
from shotlab.core.hashing import derive_seed, digest
from shotlab.core.params_file import explained
from shotlab.core.recipe import Recipe, Training
from shotlab.core.step import Axes
from shotlab.data.params import ValidationParams
from shotlab.evaluation.params import EpisodeCount
from shotlab.heads.head import loss_and_accuracy
from shotlab.methods.metadapt.controllers.inspection import own_and_other
from shotlab.methods.metadapt.controllers.job import ControllerJob
from shotlab.methods.metadapt.controllers.modules import ControlledNetwork
from shotlab.methods.metadapt.controllers.params import ControllerParams
from shotlab.methods.metadapt.planted import families
from shotlab.methods.metadapt.search.job import SearchJob
from shotlab.methods.metadapt.search.params import SearchParams
from shotlab.models.network import Network
from shotlab.training.pretrain_params import PretrainParams
from shotlab.training.seeding import seeded

SECTION, PLANTED = "positive_controls", "planted"
Control = Literal["noise", "families"]
SHAPES: Any = {"widths": [4, 4, families.CHANNELS, families.CHANNELS], "dropout": 0.0}
STEM = PretrainParams(steps=1, pool=True, normalise=True, backbone=SHAPES)
VALIDATION = ValidationParams(episodes=50, shots=[3], queries=6)
SHARED: Any = {"validate_every": 10**6, "keep": "last", "schedule": "cosine"}
# The paper's weight decay on α would hold the noise's weight near 0.03.
SEARCH = SearchParams(
    **SHARED, steps=300, lr=0.03, head_scale=15.0, alpha_lr=0.2, alpha_weight_decay=0.0
).changed({"episodes_per_step": 1, "episode": {"shot": 3, "queries": 4}})
CONTROLLERS = ControllerParams(
    **SHARED, steps=300, lr=0.03, shots=[3], queries=4, episodes_per_step=2, bottleneck=8
).changed({"validation_episodes": 50})
TOLD_LR = 0.1


class ControlParams(Params):
    """`search` and `controllers` list what differs from the control's own recipe."""

    search: Changes = {}
    controllers: Changes = {}
    test_episodes: EpisodeCount = 300


class Told(ControlledNetwork):
    """The bound: one Δα for each family, and the family is given."""

    def new_controllers(self) -> nn.Module:
        return nn.Embedding.from_pretrained(torch.zeros(2, self.block.alpha.numel()), freeze=False)

    def adapt(self, support: Tensor, labels: Tensor, way: int) -> tuple[Tensor, Tensor]:
        change = self.controllers(families.family_of(support)).unflatten(1, self.block.alpha.shape)
        weights = self.block.mixing_weights(self.block.alpha + change)
        return self.block(support, weights), weights


class PositiveControl(Recipe):
    """It keeps no model. Each training's record has what it `found`, on fresh classes."""

    stage, dataset, data, wanted = "positive_control", PLANTED, None, True
    over: Axes = {"s": "${seeds}", "m": "${positive_controls}"}
    fingerprint = digest(PLANTED, families.MISLEADING, families.JITTER)
    product: list[Path] = []
    memory_advice = f"Lower the episodes under {SECTION}"

    @property
    def section(self) -> str:
        return f"{SECTION}.{self.name}"

    @property
    def params(self) -> SearchParams:
        planted = {"block.operations": [*SEARCH.block.operations, "noise"]}
        search = SEARCH.changed(planted if self.name == "noise" else {})
        with explained(self.lab.path, SearchParams, f"{self.section}.search"):
            return search.changed(self.entry.search)

    @cached_property
    def entry(self) -> ControlParams:
        return self.lab.section(self.section, ControlParams)

    @cached_property
    def controllers(self) -> ControllerParams:
        with explained(self.lab.path, ControllerParams, f"{self.section}.controllers"):
            return CONTROLLERS.changed(self.entry.controllers)

    @cached_property
    def features(self) -> families.FamilyFeatures:
        with seeded(0):
            stem = Network(STEM)
        return families.FamilyFeatures(stem, VALIDATION, self.hardware, self.training_seed)

    def trainings(self) -> Iterator[Training]:
        """Each is made once the one before has been trained."""
        features, seed = self.features, self.training_seed
        search = SearchJob(features, self.params, seed)
        yield Training(search, "search", self.params.model_dump())
        if self.name == "families":
            rate = self.controllers.changed({"lr": TOLD_LR})
            told = ControllerJob(features, search.network, rate, seed, Told)
            told.optimizers = [torch.optim.Adam(told.model.parameters())]  # type: ignore[list-item]
            yield Training(told, "told", rate.model_dump())
            job = ControllerJob(features, search.network, self.controllers, seed)
            yield Training(job, "controllers", self.controllers.model_dump())

    @torch.no_grad()
    def save(self, training: Training) -> Changes:
        network = training.job.network.eval()
        if "noise" in network.block.names:
            weights = network.block.mixing_weights(network.block.alpha)
            return {"found": {"noise": weights[:, network.block.names.index("noise")].tolist()}}
        shape, seed = self.controllers.shape(self.controllers.shots[0]), derive_seed(PLANTED)
        tasks = self.features.fresh_tasks(shape, self.entry.test_episodes, seed)
        if isinstance(network, ControlledNetwork):
            own, other = own_and_other(network, tasks)
            logits = {training.name: own, f"{training.name}_shuffled": other}
        else:
            support, query = network.block(tasks.support), network.block(tasks.query)
            logits = {"fixed": network.head(support, tasks.support_labels, query, tasks.way)}
        scores = {
            name: loss_and_accuracy(one, tasks.query_labels)[1] for name, one in logits.items()
        }
        return {"found": {name: score.item() for name, score in scores.items()}}

    def draws(self) -> Iterator[Draw]:
        yield from ()

    @property
    def artifact(self) -> str:
        return self.name

    @property
    def logged(self) -> Changes:
        own = {"search": self.params.model_dump(), "controllers": self.controllers.model_dump()}
        return self.entry.model_dump() | own

    @property
    def sections(self) -> list[str]:
        return ["hardware", self.section]

    @property
    def outputs(self) -> dict[str, list[Path]]:
        return super().outputs | {"plots": [self.folder / "curves"]}

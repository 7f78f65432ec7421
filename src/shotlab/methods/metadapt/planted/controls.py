"""The positive controls, which run MetAdapt's own jobs on planted features."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, Literal

import torch
from torch import Tensor, nn

from shotlab.core.config import Changes, Params
from shotlab.core.hashing import derive_seed, digest
from shotlab.core.params_file import explained
from shotlab.data.params import ValidationParams
from shotlab.evaluation.params import EpisodeCount
from shotlab.heads.scaled import loss_and_accuracy
from shotlab.methods.metadapt.controllers.inspection import own_and_other
from shotlab.methods.metadapt.controllers.job import ControllerJob
from shotlab.methods.metadapt.controllers.modules import ControlledNetwork
from shotlab.methods.metadapt.controllers.params import ControllerParams
from shotlab.methods.metadapt.planted import families
from shotlab.methods.metadapt.search.job import SearchJob
from shotlab.methods.metadapt.search.params import SearchParams
from shotlab.models.network import PretrainedNetwork
from shotlab.training.pretrain_params import PretrainParams
from shotlab.training.recipe import Recipe, Run, Training
from shotlab.training.seeding import seeded

SECTION, PLANTED = "positive_controls", "planted"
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
GIVEN_FAMILY_LR = 0.1


class ControlParams(Params):
    """`search` and `controllers` list what differs from the control's own recipe."""

    search: Changes = {}
    controllers: Changes = {}
    test_episodes: EpisodeCount = 300


Controls = dict[Literal["noise", "families"], ControlParams]


class GivenFamily(ControlledNetwork):
    """The upper bound for controllers: it has one Δα for each family, and is told the family."""

    def new_controllers(self) -> nn.Module:
        return nn.Embedding.from_pretrained(torch.zeros(2, self.block.alpha.numel()), freeze=False)

    def adapt(self, support: Tensor, labels: Tensor, way: int) -> tuple[Tensor, Tensor]:
        change = self.controllers(families.family_of(support)).unflatten(1, self.block.alpha.shape)
        weights = self.block.mixing_weights(self.block.alpha + change)
        return self.block(support, weights), weights


def positive_control(name: str) -> Recipe:
    """It keeps no model. Each training's record has what it `found`, on fresh classes."""
    return Recipe(
        "positive_control",
        _params,
        _trainings,
        variant=name,
        dataset=PLANTED,
        branch="",
        artifact=name,
        reads={},
        draws=lambda _: (),
        tasks=digest(PLANTED, families.MISLEADING, families.JITTER),
        memory_advice=f"Lower the episodes under {SECTION}",
    )


def _params(run: Run) -> dict[str, Any]:
    lab, place = run.lab, f"{SECTION}.{run.recipe.variant}"
    entry, noise = lab.section(place, ControlParams), ["noise"] * (run.recipe.variant == "noise")
    search = SEARCH.changed({"block.operations": [*SEARCH.block.operations, *noise]})
    with explained(lab.path, SearchParams, f"{place}.search"):
        search = search.changed(entry.search)
    with explained(lab.path, ControllerParams, f"{place}.controllers"):
        controllers = CONTROLLERS.changed(entry.controllers)
    return {"search": search, "controllers": controllers, "test_episodes": entry.test_episodes}


def _trainings(run: Run) -> Iterator[Training]:
    def training(name: str, job: SearchJob | ControllerJob) -> Training:
        return Training(job, name, partial(_found, run, name, job))

    with seeded(0):
        stem = PretrainedNetwork(STEM)
    features = families.FamilyFeatures(stem, VALIDATION, run.hardware, run.seed)
    yield training("search", search := SearchJob(features, run.params["search"], run.seed))
    if run.recipe.variant == "families":
        params = run.params["controllers"]
        faster = params.changed({"lr": GIVEN_FAMILY_LR})
        told = ControllerJob(features, search.network, faster, run.seed, GivenFamily)
        told.optimizers = [torch.optim.Adam(told.model.parameters())]  # type: ignore[list-item]
        yield training("told", told)
        yield training("controllers", ControllerJob(features, search.network, params, run.seed))


@torch.no_grad()
def _found(run: Run, name: str, job: Any, _: Path) -> Changes:
    network, controllers = job.network.eval(), run.params["controllers"]
    if "noise" in network.block.names:
        weights = network.block.mixing_weights(network.block.alpha)
        return {"found": {"noise": weights[:, network.block.names.index("noise")].tolist()}}
    shape = controllers.shape(controllers.shots[0])
    tasks = job.features.fresh_tasks(shape, run.params["test_episodes"], derive_seed(PLANTED))
    if isinstance(network, ControlledNetwork):
        own, other = own_and_other(network, tasks)
        logits = {name: own, f"{name}_shuffled": other}
    else:
        support, query = network.block(tasks.support), network.block(tasks.query)
        logits = {"fixed": network.head(support, tasks.support_labels, query, tasks.way)}
    scores = {key: loss_and_accuracy(one, tasks.query_labels)[1] for key, one in logits.items()}
    return {"found": {key: score.item() for key, score in scores.items()}}

"""Positive controls: effects planted in made-up features, for the search and controllers to find.

Tasks come from two families that need different α. Each channel of a map has a level, and a
chequered texture of some strength. In one family a class is its levels, and the strengths are
random. In the other it is the reverse. One more channel tells the families apart, as the look of
their images would.
"""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from shotlab.core.config import Changes, Params
from shotlab.core.hashing import derive_seed, digest
from shotlab.core.params_file import explained
from shotlab.data.episodes import Episodes, sample_episodes
from shotlab.data.imageset import ImageSet
from shotlab.data.params import EpisodeShape, ValidationParams
from shotlab.evaluation.params import EpisodeCount
from shotlab.heads.scaled import loss_and_accuracy
from shotlab.methods.metadapt.controller_training import ControllerJob, own_and_other
from shotlab.methods.metadapt.controllers import ControlledNetwork
from shotlab.methods.metadapt.features import StemFeatures, Tasks
from shotlab.methods.metadapt.params import ControllerParams, SearchParams
from shotlab.methods.metadapt.search import SearchJob
from shotlab.models.network import PretrainedNetwork
from shotlab.training.device import Hardware
from shotlab.training.pretrain_params import PretrainParams
from shotlab.training.recipe import Recipe, Run, Training
from shotlab.training.seeding import seeded
from shotlab.training.validation import Validation

CHANNELS, SIDE, PER_CLASS = 16, 4, 40
MISLEADING, JITTER = 1.5, 0.3


def planted(classes: int, seed: int) -> Tensor:
    """(images, CHANNELS, SIDE, SIDE), class after class. Odd classes are the second family."""
    generator = torch.Generator().manual_seed(seed)

    def normal(*shape: int) -> Tensor:
        return torch.randn(*shape, generator=generator)

    family = (torch.arange(classes) % 2).repeat_interleave(PER_CLASS)[:, None].bool()
    cue = normal(classes, CHANNELS).repeat_interleave(PER_CLASS, 0)
    other = MISLEADING * normal(*cue.shape)
    level, strength = torch.where(family, other, cue), 3 + torch.where(family, cue, other)
    level[:, 0], strength[:, 0] = 2 * family[:, 0] - 1, 0
    chequer = 2 * ((torch.arange(SIDE) + torch.arange(SIDE)[:, None]) % 2) - 1
    maps = level[..., None, None] + strength[..., None, None] * chequer
    return (maps + JITTER * normal(*maps.shape)).contiguous(memory_format=torch.channels_last)


def family_of(support: Tensor) -> Tensor:
    """(episodes, images, CHANNELS, SIDE, SIDE) to each episode's 0 or 1."""
    return (support[:, :, 0].mean((1, 2, 3)) > 0).long()


def within_families(
    classes: Sequence[np.ndarray], shape: EpisodeShape, seed: int, count: int
) -> Episodes:
    families = np.random.default_rng(derive_seed(seed, "families")).integers(2, size=count)
    each = [sample_episodes(classes[one::2], shape, seed, [n]) for n, one in enumerate(families)]
    names = [field.name for field in fields(Episodes)][1:]
    return Episodes(shape.way, *(np.vstack([getattr(one, name) for one in each]) for name in names))


def _rows(classes: int) -> ImageSet:
    """Images without pixels, for their rows."""
    counts = dict.fromkeys(map(str, range(classes)), PER_CLASS)
    return ImageSet(np.zeros((classes * PER_CLASS, 1, 1, 3), np.uint8), counts)


class FamilyValidation(Validation):
    def draw(self, classes: Sequence[np.ndarray], shape: EpisodeShape, seed: int) -> Episodes:
        return within_families(classes, shape, seed, self.params.episodes)


class FamilyFeatures(StemFeatures):
    """Planted features in place of a stem's. `pretrained` gives only the shapes and the head."""

    def __init__(
        self,
        pretrained: PretrainedNetwork,
        validation: ValidationParams,
        hardware: Hardware,
        seed: int,
    ) -> None:
        self.hardware, self.pretrained = hardware, hardware.place(pretrained).eval()
        whole = validation.changed({"images_per_class": PER_CLASS})
        self.validation, self.classes = (
            FamilyValidation(_rows(40), whole, hardware),
            _rows(200).rows,
        )
        train, self.val, fresh = (
            hardware.tensor(planted(classes, derive_seed(seed, split)))
            for split, classes in (("train", 200), ("val", 40), ("test", 40))
        )
        self.train, self.fresh = (maps.movedim(1, -1)[None] for maps in (train, fresh))

    def fresh_tasks(self, shape: EpisodeShape, count: int, seed: int) -> Tasks:
        """Tasks from classes that nothing was trained or chosen on."""
        other = copy.copy(self)
        other.train = self.fresh
        return other.tasks(_rows(40).rows, shape, count, seed)

    def draw(
        self, classes: Sequence[np.ndarray], shape: EpisodeShape, seed: int, count: int
    ) -> Episodes:
        return within_families(classes, shape, seed, count)


SECTION, PLANTED = "positive_controls", "planted"
SHAPES: Any = {"widths": [4, 4, CHANNELS, CHANNELS], "dropout": 0.0}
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
        change = self.controllers(family_of(support)).unflatten(1, self.block.alpha.shape)
        weights = self.block.mixing_weights(self.block.alpha + change)
        return self.block(support, weights), weights


def positive_control(name: str) -> Recipe:
    """A control's recipe. It keeps no model, and records what it `found` on fresh classes."""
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
        tasks=digest(PLANTED, MISLEADING, JITTER),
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
    features = FamilyFeatures(stem, VALIDATION, run.hardware, run.seed)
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

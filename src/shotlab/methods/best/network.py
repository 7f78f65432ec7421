"""The members and their readouts, as one network that is stored and scored like the others."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor, nn

from shotlab.data.imageset import ImageSet
from shotlab.heads.catalogue.ridge import Ridge
from shotlab.heads.head import Head
from shotlab.heads.shapes import Scorer
from shotlab.methods.best.member.backbone import Backbone
from shotlab.methods.best.member.network import Member
from shotlab.methods.best.params import GRID, BestParams
from shotlab.methods.best.readout import Readout
from shotlab.methods.best.resemblance import Resemblance
from shotlab.methods.best.views import views
from shotlab.models.network import Network
from shotlab.models.pretrained.hub_stem import HubStem
from shotlab.training.device import Hardware, average_to

IMAGES_PER_CLASS = 100
LAST = 1  # The place of the first reading's last stage.


class Ensemble(nn.Module):
    def __init__(self, params: BestParams, widths: list[list[int]]) -> None:
        super().__init__()
        self.params = params
        self.backbones: Any = nn.ModuleList(map(Backbone, widths))
        readouts = [
            Readout(width, stage, params.patterns)
            for member, _ in params.readings
            for width, stage in zip(widths[member][-2:], (params.middle, params.last), strict=True)
        ]
        self.readouts: Any = nn.ModuleList(readouts)
        self.channels = [len(readout.mixing) for readout in readouts]
        self.resemblance = None
        if params.resemblance:
            others = sum(readout.params.weight for readout in readouts)
            self.resemblance = Resemblance(self.channels[LAST], params.resemblance, others)

    def forward(self, images: Tensor) -> Tensor:
        """(images, side, side, RGB) to (images, features, 1, 1)."""
        return torch.cat(self.parts(images), 1)[..., None, None]

    def parts(self, images: Tensor) -> list[Tensor]:
        return self.read(self.maps(images).split(self.channels, 1))

    def read(self, stages: Sequence[Tensor]) -> list[Tensor]:
        """What each readout gives, reading by reading and stage by stage. Then any resemblance."""
        parts = [readout(maps) for readout, maps in zip(self.readouts, stages, strict=True)]
        return [*parts, self.resemblance(stages[LAST])] if self.resemblance else parts

    def fit(self, stages: Sequence[Tensor], labels: Tensor) -> None:
        """To the maps of some training images. Any resemblance must have learnt first."""
        for readout, maps in zip(self.readouts, stages, strict=True):
            readout.fit(maps, labels)
        if self.resemblance:
            self.resemblance.centre(stages[LAST])

    def first_means(self, images: Tensor) -> Tensor:
        """What the resemblance learns from. It needs every training image, so each has one pass."""
        member, turn = self.params.readings[0]
        return self.backbones[member](images.float().rot90(turn, (1, 2)))[-1].mean((2, 3))

    def maps(self, images: Tensor) -> Tensor:
        """The channels of every stage that is read, on one grid and averaged over the views."""
        readings = [(self.backbones[member], turn) for member, turn in self.params.readings]
        seen = [
            torch.cat([turned_maps(backbone, view, turn) for backbone, turn in readings], 1)
            for view in views(images, self.params.views, self.params.mirror)
        ]
        return torch.stack(seen).mean(0)

    def operations(self, side: int) -> int:
        """Of the convolutions for one image."""
        params = self.params
        once = sum(self.backbones[member].operations(side) for member, _ in params.readings)
        return once * len(params.views) * (1 + params.mirror)


def turned_maps(backbone: Backbone, images: Tensor, turn: int) -> Tensor:
    """Of the images after so many quarter turns. The grid is turned back."""
    return on_grid(backbone(images.rot90(turn, (1, 2)))).rot90(-turn, (2, 3))


def on_grid(stages: list[Tensor]) -> Tensor:
    """The channels of a backbone's last two stages."""
    return torch.cat([average_to(maps, GRID) for maps in stages[-2:]], 1)


def fit_ridge(ridge: Ridge, support: Tensor, labels: Tensor, way: int) -> Scorer:
    return partial(ridge, support, labels, way=way)


def head_of(params: BestParams) -> Head:
    head = Head("prototypes", normalise=True, prior=params.centre_prior)
    if params.ridge:
        head.solve = partial(fit_ridge, Ridge(penalty=params.ridge))
    return head


class BestNetwork(Network):
    """`widths` has each member's."""

    stem: Ensemble

    def __init__(self, params: BestParams, widths: list[list[int]]) -> None:
        nn.Module.__init__(self)  # It has none of ResNet-12's parts.
        self.params, self.widths = params, widths
        self.stem, self.block = Ensemble(params, widths), nn.Identity()
        self.head = head_of(params)

    def configuration(self) -> dict[str, Any]:
        return {"best": self.params.model_dump(), "widths": self.widths}

    @classmethod
    def configured(cls, configuration: dict[str, Any], hub: HubStem | None) -> Self:
        return cls(BestParams.model_validate(configuration["best"]), configuration["widths"])


def ensemble_of(
    members: Mapping[str, Member],
    params: BestParams,
    train: ImageSet,
    hardware: Hardware,
    seed: int = 0,
) -> BestNetwork:
    """The ensemble, fitted to the training classes. Only a resemblance depends on `seed`."""
    chosen = [members[name] for name in params.members]
    network = BestNetwork(params, [member.params.widths for member in chosen])
    ensemble, sample = hardware.place(network).eval().stem, train.sample(IMAGES_PER_CLASS)
    for backbone, member in zip(ensemble.backbones, chosen, strict=True):
        backbone.load_state_dict(member.stem.state_dict())
        backbone.compiled = member.params.compiles(hardware)
    if ensemble.resemblance:
        means = hardware.in_batches(ensemble.first_means, hardware.store(train.images))
        ensemble.resemblance.learn(hardware.tensor(means), hardware.tensor(train.labels), seed)
    maps = hardware.tensor(hardware.in_batches(ensemble.maps, hardware.store(sample.images)))
    ensemble.fit(maps.split(ensemble.channels, 1), hardware.tensor(sample.labels))
    return network

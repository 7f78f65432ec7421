"""The members and their readouts, as one network that is stored and scored like the others."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from shotlab.data.augment import mirrored
from shotlab.data.imageset import ImageSet
from shotlab.heads.head import Head, Scorer
from shotlab.heads.ridge import Ridge
from shotlab.heads.scaled import ScaledHead
from shotlab.methods.best.member import Backbone, Member
from shotlab.methods.best.params import GRID, BestParams, View
from shotlab.methods.best.readout import Readout, Resemblance
from shotlab.models.learner import Learner, Support
from shotlab.models.pretrained.hub_stem import HubStem
from shotlab.training.device import Hardware, average_to

IMAGES_PER_CLASS = 100
LAST = 1  # The place of the first reading's last stage.
MARGIN = 0.1  # The share of each side that the zoomed view cuts off.

# Gives what a function makes, and may keep that under the key for the next caller.
Shared = Callable[[str, Callable[[], Tensor]], Tensor]


class Ensemble(nn.Module):
    """The members' backbones and their readouts. A reading is one member at one turn."""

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
        """Fit the readouts to training images' maps. Any resemblance must have learnt first."""
        for readout, maps in zip(self.readouts, stages, strict=True):
            readout.fit(maps, labels)
        if self.resemblance:
            self.resemblance.centre(stages[LAST])

    def first_means(self, images: Tensor) -> Tensor:
        """What the resemblance learns from. It needs every training image, so each has one pass."""
        member, turn = self.params.readings[0]
        return self.backbones[member](images.float().rot90(turn, (1, 2)))[-1].mean((2, 3))

    def maps(self, images: Tensor, readings: Sequence[tuple[int, int]] = ()) -> Tensor:
        """The channels of these readings, or of all, on one grid and averaged over the views."""
        read = [(self.backbones[member], turn) for member, turn in readings or self.params.readings]
        seen = [
            torch.cat([turned_maps(backbone, view, turn) for backbone, turn in read], 1)
            for view in views(images, self.params.views, self.params.mirror)
        ]
        return torch.stack(seen).mean(0)

    def operations(self, side: int) -> int:
        """The multiplications and additions of the convolutions for one image."""
        params = self.params
        once = sum(self.backbones[member].operations(side) for member, _ in params.readings)
        return once * len(params.views) * (1 + params.mirror)


def turned_maps(backbone: Backbone, images: Tensor, turn: int) -> Tensor:
    """The maps of the images after so many quarter turns, with the grid turned back."""
    return on_grid(backbone(images.rot90(turn, (1, 2)))).rot90(-turn, (2, 3))


def on_grid(stages: list[Tensor]) -> Tensor:
    """The channels of a backbone's last two stages."""
    return torch.cat([average_to(maps, GRID) for maps in stages[-2:]], 1)


def head_of(params: BestParams) -> ScaledHead:
    head = Ridge(penalty=params.ridge) if params.ridge else "prototypes"
    return ScaledHead(head, normalise=True, prior=params.centre_prior)


class BestNetwork(Learner):
    """The ensemble with its head. `widths` has each member's channels."""

    stem: Ensemble

    def __init__(self, params: BestParams, widths: list[list[int]]) -> None:
        super().__init__(Ensemble(params, widths), head=head_of(params))
        self.params, self.widths = params, widths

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
    shared: Shared = lambda _, make: make(),
) -> BestNetwork:
    """The ensemble, fitted to the training classes. Only a resemblance depends on `seed`."""
    chosen = [members[name] for name in params.members]
    network = BestNetwork(params, [member.params.widths for member in chosen])
    ensemble, sample = hardware.place(network).eval().stem, train.sample(IMAGES_PER_CLASS)
    for backbone, member in zip(ensemble.backbones, chosen, strict=True):
        backbone.load_state_dict(member.stem.state_dict())
        backbone.compiled = member.params.compiles(hardware)
    if ensemble.resemblance:
        means = shared(
            f"means of {params.members[0]}, turn {params.readings[0][1]}",
            lambda: hardware.in_batches(ensemble.first_means, hardware.store(train.images)),
        )
        ensemble.resemblance.learn(hardware.tensor(means), hardware.tensor(train.labels), seed)
    stages = stage_maps(ensemble, hardware.store(sample.images), "train", hardware, shared)
    ensemble.fit(stages, hardware.tensor(sample.labels))
    return network


def stage_maps(
    ensemble: Ensemble, images: Tensor, split: str, hardware: Hardware, shared: Shared
) -> list[Tensor]:
    """The maps that each readout takes. Ensembles that read a member alike share that work."""
    params, stages = ensemble.params, []
    for member, turn in params.readings:
        key = f"{split} maps of {params.members[member], turn, params.views, params.mirror}"
        of_batch = partial(ensemble.maps, readings=[(member, turn)])
        maps = shared(key, partial(hardware.in_batches, of_batch, images))
        stages += hardware.tensor(maps).split(ensemble.backbones[member].widths[-2:], 1)
    return stages


def views(images: Tensor, names: Sequence[View], mirror: bool) -> Iterator[Tensor]:
    """Each named view of (images, side, side, RGB) and, with `mirror`, of their mirror images."""
    for name in names:
        yield from (_view(one.float(), name) for one in [images, mirrored(images)][: 1 + mirror])


def _view(images: Tensor, name: View) -> Tensor:
    side = images.shape[1]
    if name == "whole":
        return images
    if name == "zoomed":
        inner = slice(margin := round(MARGIN * side), side - margin)
        middle = images[:, inner, inner].movedim(3, 1)
        return F.interpolate(middle, side, mode="bicubic").movedim(1, 3)
    move = side // 16 * (1 if name == "down_right" else -1)
    return F.pad(images, [0, 0, move, -move, move, -move])


def on_principal_axes(support: Tensor, query: Tensor) -> tuple[Tensor, ...]:
    """Centre and normalise (episodes, images, features), and turn them to their principal axes.

    That keeps every distance within an episode, in only as many dimensions as it has images, and
    does not depend on their order.
    """
    points = torch.cat([support, query], 1)
    points = F.normalize(points - points.mean(1, keepdim=True), dim=2)
    variances, axes = torch.linalg.eigh(points @ points.mT)
    return (axes * variances.clamp(min=0).sqrt()[:, None]).tensor_split([support.shape[1]], 1)


class TransductiveLearner(Learner):
    """`best_transductive`: a transductive head on the features of `best`."""

    transductive = True

    def __init__(self, network: Learner, head: Head) -> None:
        super().__init__(network.stem)
        self.classify = head

    def fit(self, support: Support) -> Scorer:
        def logits(query: Tensor) -> Tensor:
            known, unknown = on_principal_axes(support.features.flatten(2), query.flatten(2))
            return self.classify(known, support.labels, unknown, way=support.way)

        return logits

"""`best_single`: one network that gives, from one view, what `best` reads from all its views."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from shotlab.data.imageset import ImageSet
from shotlab.methods.best.member import Backbone
from shotlab.methods.best.network import LAST, BestNetwork, Ensemble, on_grid
from shotlab.methods.best.params import GRID, MuonParams
from shotlab.methods.best.readout import Readout, pooled
from shotlab.methods.best.training import MuonJob
from shotlab.training.loop import Point
from shotlab.training.validation import Validation

ONE_PASS = {"members": ["student"], "views": ["whole"], "turns": {}, "mirror": False}


class Imitation(nn.Module):
    """A readout that learns, and has an output for each channel of the teacher's readouts.

    `members` has those of one stage, for each member's turns. It starts as the first turn's.
    """

    def __init__(self, members: Sequence[Sequence[Readout]]) -> None:
        super().__init__()
        # One view cannot tell what the mirror image gives, so left and right start as one.
        grid = members[0][0].patterns.view(GRID, GRID, -1)
        self.patterns = nn.Parameter((grid + grid.flip(1)).flatten(0, 1) / 2)
        means = torch.cat([first.mean for first, *_ in members], 1)
        self.mean = nn.Parameter(means / len(members) ** 0.5)
        blocks = (F.pad(one.mixing, [0, len(rest) * len(one.mixing)]) for one, *rest in members)
        self.mixing = nn.Parameter(torch.block_diag(*blocks))

    def forward(self, maps: Tensor) -> Tensor:
        return (pooled(maps, self.patterns) - self.mean) @ self.mixing

    @torch.no_grad()
    def fold_into(self, readout: Readout) -> None:
        """Write it into a plain readout, whose square matrix gives images the same products."""
        readout.patterns.copy_(self.patterns)
        readout.mean.copy_(self.mean)
        readout.mixing.copy_(torch.linalg.qr(self.mixing.T).R.T)


class SingleJob(MuonJob):
    """Distils `best` into its members side by side. The training "accuracy" is a cosine."""

    network: BestNetwork
    teacher: Ensemble
    imitations: Any
    # For `shotlab estimate`: making the job takes every training image through the teacher.
    prepares_images = True

    def __init__(
        self,
        teacher: BestNetwork,
        train: ImageSet,
        validation: Validation,
        params: MuonParams,
        seed: int,
    ) -> None:
        super().__init__(train, validation, params, seed)
        self.teacher = self.hardware.place(teacher.stem).eval()
        backbone = side_by_side(self.teacher.backbones)
        student = BestNetwork(teacher.params.model_copy(update=ONE_PASS), [backbone.widths])
        student.stem.backbones[0] = backbone
        self.imitations = nn.ModuleList(Imitation(self._readouts(stage)) for stage in range(2))
        self.wanted = [
            imitation.mean.shape[0] * imitation.mixing.shape[1] for imitation in self.imitations
        ]
        self.weights = [readout.params.weight for readout in student.stem.readouts]
        scaffold = nn.ModuleList([self.imitations])
        if (own := student.stem.resemblance) and self.teacher.resemblance:
            start_as(own, self.teacher.resemblance)
            scaffold.append(own)
            self.wanted.append(own.params.width)
            self.weights.append(own.weight)
        # The teacher sees each image once, as it is.
        self.targets = self.hardware.in_batches(self._targets, self.images)
        self.prepare(student, backbone, scaffold)

    def loss(self, images: Tensor, rows: np.ndarray) -> tuple[Tensor, Tensor]:
        ensemble = self.network.stem
        with self.hardware.autocast():
            maps = on_grid(self.embed(images))
        stages = maps.float().split(ensemble.channels, 1)
        parts = [one(own).flatten(1) for one, own in zip(self.imitations, stages, strict=True)]
        if ensemble.resemblance:
            parts.append(ensemble.resemblance(stages[LAST]))
        targets = self.hardware.take(self.targets, rows).float().split(self.wanted, 1)
        cosines = [
            weight * F.cosine_similarity(part, target)
            for weight, part, target in zip(self.weights, parts, targets, strict=True)
        ]
        cosine = torch.stack(cosines).sum(0).mean() / sum(self.weights)
        return 1 - cosine, 100 * cosine

    def validate(self) -> Point:
        for imitation, readout in zip(self.imitations, self.network.stem.readouts, strict=True):
            imitation.fold_into(readout)
        return super().validate()

    @property
    def operations(self) -> int:
        count, side = self.images.shape[:2]
        return super().operations + count * self.teacher.operations(side)

    def _readouts(self, stage: int) -> list[list[Readout]]:
        """The teacher's readouts of that stage, by member."""
        teacher = self.teacher
        members: list[list[Readout]] = [[] for _ in teacher.backbones]
        readouts = teacher.readouts[stage::2]
        for (member, _), readout in zip(teacher.params.readings, readouts, strict=True):
            members[member].append(readout)
        return members

    def _targets(self, images: Tensor) -> Tensor:
        """The teacher's vector in the student's order: middle stages, last ones, resemblance."""
        parts, count = self.teacher.parts(images), len(self.teacher.readouts)
        rows = [part.unflatten(1, (self.teacher.params.patterns, -1)) for part in parts[:count]]
        stages = [torch.cat(rows[stage::2], 2).flatten(1) for stage in range(2)]
        return torch.cat([*stages, *parts[count:]], 1).half()


def side_by_side(members: Sequence[Backbone]) -> Backbone:
    """One wide backbone with the channels of all members, and zero weights between them."""
    widths = [sum(layer) for layer in zip(*(member.widths for member in members), strict=True)]
    wide, states = Backbone(widths), [member.state_dict() for member in members]
    wide.load_state_dict({name: _joined(name, [own[name] for own in states]) for name in states[0]})
    wide.compiled = all(member.compiled for member in members)
    return wide


def _joined(name: str, weights: list[Tensor]) -> Tensor:
    if weights[0].ndim == 0:
        return weights[0]
    if weights[0].ndim == 1 or name.startswith("first"):  # All members see the same colours.
        return torch.cat(weights)
    kernel = torch.block_diag(*(weight.flatten(1) for weight in weights))
    return kernel.unflatten(1, (-1, *weights[0].shape[2:]))


def start_as(wide: nn.Module, narrow: nn.Module) -> None:
    """Make `wide` give what `narrow` gives of its first inputs, and ignore the other inputs."""
    state = wide.state_dict()
    for name, value in narrow.state_dict().items():
        state[name].zero_()[tuple(map(slice, value.shape))] = value

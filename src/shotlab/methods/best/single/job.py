"""Distilling: from one view of an image, a student gives what the teacher reads from them all."""

import copy
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from shotlab.data.imageset import ImageSet
from shotlab.methods.best.member.muon_job import MuonJob
from shotlab.methods.best.member.params import MuonParams
from shotlab.methods.best.network import BestNetwork, Ensemble, on_grid
from shotlab.methods.best.params import GRID
from shotlab.methods.best.readout import Readout, pooled
from shotlab.training.loop import Point
from shotlab.training.validation import Validation

ONE_VIEW = {"views": ["whole"], "turns": {}, "mirror": False}


class Imitation(nn.Module):
    """A readout that learns, and has an output for each of the `wanted` channels."""

    def __init__(self, start: Readout, wanted: int) -> None:
        super().__init__()
        # One view cannot tell what the mirror image gives, so left and right start as one.
        grid = start.patterns.view(GRID, GRID, -1)
        self.patterns = nn.Parameter((grid + grid.flip(1)).flatten(0, 1) / 2)
        self.mean = nn.Parameter(start.mean.clone())
        self.mixing = nn.Parameter(
            F.pad(start.mixing, [0, wanted - len(start.mixing)]).contiguous()
        )

    def forward(self, maps: Tensor) -> Tensor:
        return (pooled(maps, self.patterns) - self.mean) @ self.mixing

    @torch.no_grad()
    def fold_into(self, readout: Readout) -> None:
        """A square matrix gives the same products between images as the wide one."""
        readout.patterns.copy_(self.patterns)
        readout.mean.copy_(self.mean)
        readout.mixing.copy_(torch.linalg.qr(self.mixing.T).R.T)


class SingleJob(MuonJob):
    """The student starts as the first member. Its training "accuracy" is a cosine, in percent."""

    network: BestNetwork
    teacher: Ensemble
    imitations: Any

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
        alone = teacher.params.model_copy(
            update={"members": teacher.params.members[:1], **ONE_VIEW}
        )
        student = BestNetwork(alone, teacher.widths[:1])
        student.stem.backbones[0] = copy.deepcopy(self.teacher.backbones[0])
        self.wanted = [sum(self.teacher.channels[stage::2]) for stage in range(2)]
        self.imitations = nn.ModuleList(map(Imitation, self.teacher.readouts, self.wanted))
        self.prepare(student, student.stem.backbones[0], self.imitations)

    @cached_property
    def targets(self) -> Tensor:
        """The teacher sees each image once, as it is."""
        return self.hardware.in_batches(self._targets, self.images)

    def loss(self, images: Tensor, rows: np.ndarray) -> tuple[Tensor, Tensor]:
        ensemble = self.network.stem
        with self.hardware.autocast():
            maps = on_grid(self.embed(images))
        stages = zip(
            ensemble.readouts,
            self.imitations,
            maps.float().split(ensemble.channels, 1),
            self.hardware.take(self.targets, rows).float().split(self.wanted, 2),
            strict=True,
        )
        cosines = [
            readout.params.weight
            * F.cosine_similarity(imitation(own).flatten(1), target.flatten(1))
            for readout, imitation, own, target in stages
        ]
        cosine = torch.stack(cosines).sum(0).mean() / sum(
            r.params.weight for r in ensemble.readouts
        )
        return 1 - cosine, 100 * cosine

    def validate(self) -> Point:
        for imitation, readout in zip(self.imitations, self.network.stem.readouts, strict=True):
            imitation.fold_into(readout)
        return super().validate()

    @property
    def operations(self) -> int:
        count, side = self.images.shape[:2]
        return super().operations + count * self.teacher.operations(side)

    def _targets(self, images: Tensor) -> Tensor:
        """(images, patterns, channels): those of every middle stage, and then of every last one."""
        shape = self.teacher.params.patterns, -1
        parts = [part.unflatten(1, shape) for part in self.teacher.parts(images)]
        return torch.cat([*parts[0::2], *parts[1::2]], 2).half()

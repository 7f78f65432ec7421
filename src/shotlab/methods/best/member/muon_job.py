"""What the training of a member and of a student share."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import AdamW

from shotlab.core.hashing import derive_seed
from shotlab.data.augment import augment
from shotlab.data.imageset import ImageSet
from shotlab.methods.best.member.backbone import Backbone
from shotlab.methods.best.member.muon import Muon
from shotlab.methods.best.member.params import MuonParams
from shotlab.models.learner import Learner
from shotlab.training.loop import Point
from shotlab.training.pretrain import batch_rows
from shotlab.training.schedules import step_at
from shotlab.training.team import MicroBatches
from shotlab.training.validation import Validation

WARM_UP = 0.03


class MuonJob:
    """Muon moves the stages' kernels and AdamW the rest. Both rates rise, then fall in a line.

    A subclass calls `prepare`, and gives the `loss`.
    """

    def __init__(
        self, train: ImageSet, validation: Validation, params: MuonParams, seed: int
    ) -> None:
        self.train, self.validation, self.params, self.seed = train, validation, params, seed
        self.steps, self.validate_every = params.steps, params.validate_every
        self.hardware = validation.hardware
        self.images = self.hardware.store(train.images)

    def prepare(self, network: Learner, backbone: Backbone, scaffold: nn.Module) -> None:
        """`backbone` is what learns of `network`. `scaffold` has whatever else learns."""
        self.network, self.backbone = network, backbone
        self.model = self.hardware.place(nn.ModuleList([network, scaffold]))
        traced = self.hardware.compile and not backbone.compiled
        self.embed = torch.compile(backbone) if traced else backbone
        weights = dict(backbone.named_parameters()) | dict(scaffold.named_parameters())
        names = [name for name in weights if name.startswith("stages") and ".conv." in name]
        self.optimizers = [
            Muon([weights.pop(name) for name in names], self.params.lr),
            AdamW(weights.values(), self.params.adam_lr, fused=True),
        ]
        units, parts = min(self.params.batch_size, len(self.images)), self.params.micro_batches
        self.batch = MicroBatches(self.model, self.hardware.team, units, parts, 2)

    def loss(self, images: Tensor, rows: np.ndarray) -> tuple[Tensor, Tensor]:
        """The loss and the accuracy of augmented images, which came from those rows."""
        raise NotImplementedError

    def step(self, step: int) -> dict[str, Tensor]:
        def of_part(part: slice) -> tuple[Tensor, Tensor]:
            rows = batch_rows(len(self.images), self.batch.units, self.seed, step)[part]
            draws = torch.Generator().manual_seed(
                derive_seed(self.seed, "augment", step, part.start)
            )
            images = self.hardware.take(self.images, rows)
            return self.loss(augment(images, self.params.augment, draws), rows)

        self.model.train()
        loss, accuracy = self.batch.backward(self.optimizers, of_part)
        done, peaks = (step + 0.5) / self.steps, (self.params.lr, self.params.adam_lr)
        for optimizer, peak in zip(self.optimizers, peaks, strict=True):
            step_at(optimizer, peak * min(done / WARM_UP, (1 - done) / (1 - WARM_UP)))
        return {"train_loss": loss, "train_accuracy": accuracy}

    def validate(self) -> Point:
        return self.validation.of(self.network.eval(), self.network.head)

    @property
    def operations(self) -> int:
        """Of the whole training, where a backward pass counts as two forward ones."""
        return 3 * self.steps * self.batch.units * self.backbone.operations(self.images.shape[1])

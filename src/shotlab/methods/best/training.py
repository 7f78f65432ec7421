"""Training a member with Muon: it names each image's class, and how far the image was turned."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import AdamW

from shotlab.core.hashing import derive_seed
from shotlab.data.augment import augment
from shotlab.data.imageset import ImageSet
from shotlab.heads.scaled import loss_and_accuracy
from shotlab.methods.best.member import Backbone, Member
from shotlab.methods.best.params import MemberParams, MuonParams
from shotlab.models.learner import Learner
from shotlab.training.loop import Point
from shotlab.training.muon import Muon
from shotlab.training.pretrain import batch_rows, classifier
from shotlab.training.schedules import step_at, triangle
from shotlab.training.seeding import seeded
from shotlab.training.team import MicroBatches
from shotlab.training.validation import Validation

TURNS = 4


class MuonJob:
    """A training in which Muon moves the stages' kernels, and AdamW all other weights.

    Both rates rise, then fall in a line. A subclass calls `prepare`, and gives the `loss`.
    """

    def __init__(
        self, train: ImageSet, validation: Validation, params: MuonParams, seed: int
    ) -> None:
        self.train, self.validation, self.params, self.seed = train, validation, params, seed
        self.steps, self.validate_every = params.steps, params.validate_every
        self.hardware = validation.hardware
        self.images = self.hardware.store(train.images)

    def prepare(self, network: Learner, backbone: Backbone, scaffold: nn.Module) -> None:
        """Make the optimisers, for `network`'s `backbone` and the further weights in `scaffold`."""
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
        peaks = self.params.lr, self.params.adam_lr
        for optimizer, peak in zip(self.optimizers, peaks, strict=True):
            step_at(optimizer, peak * triangle(step, self.steps))
        return {"train_loss": loss, "train_accuracy": accuracy}

    def validate(self) -> Point:
        return self.validation.of(self.network.eval(), self.network.head)

    @property
    def operations(self) -> int:
        """The arithmetic of the whole training. A backward pass counts as two forward ones."""
        return 3 * self.steps * self.batch.units * self.backbone.operations(self.images.shape[1])


class MemberJob(MuonJob):
    params: MemberParams

    def __init__(
        self, train: ImageSet, validation: Validation, params: MemberParams, seed: int
    ) -> None:
        super().__init__(train, validation, params, seed)
        with seeded(derive_seed(seed, "member")):
            member, outputs = Member(params), TURNS + len(train.counts)
            self.classifier = classifier(
                params.widths[-1], params.classifier_hidden, outputs, params.classifier_layers
            )
        member.stem.compiled = params.compiles(self.hardware)
        self.prepare(member, member.stem, self.classifier)

    def loss(self, images: Tensor, rows: np.ndarray) -> tuple[Tensor, Tensor]:
        params = self.params
        images, turns = turned(images, params.turned)
        with self.hardware.autocast():
            logits = self.classifier(self.embed(images)[-1].mean((2, 3))).float()
        labels = self.hardware.tensor(self.train.labels[rows])
        loss, accuracy = loss_and_accuracy(logits[:, TURNS:], labels, params.label_smoothing)
        return loss + bool(params.turned) * loss_and_accuracy(logits[:, :TURNS], turns)[0], accuracy


def turned(images: Tensor, share: float) -> tuple[Tensor, Tensor]:
    """Give `share` of the (images, side, side, RGB) one, two or three quarter turns.

    Returns all the images, and each one's number of turns.
    """
    each = int(len(images) * share / (TURNS - 1))
    parts = list(enumerate(images.split([len(images) - (TURNS - 1) * each, each, each, each])))
    turns = [torch.full((len(part),), turn, device=images.device) for turn, part in parts]
    return torch.cat([part.rot90(turn, (1, 2)) for turn, part in parts]), torch.cat(turns)

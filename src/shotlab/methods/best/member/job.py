"""Training a member: it names each image's class, and says how far the image was turned."""

import numpy as np
import torch
from torch import Tensor

from shotlab.core.hashing import derive_seed
from shotlab.data.imageset import ImageSet
from shotlab.heads.scaled import loss_and_accuracy
from shotlab.methods.best.member.muon_job import MuonJob
from shotlab.methods.best.member.network import Member
from shotlab.methods.best.member.params import MemberParams
from shotlab.training.pretrain import classifier
from shotlab.training.seeding import seeded
from shotlab.training.validation import Validation

TURNS = 4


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
    """images: (images, side, side, RGB), of which `share` get one, two or three quarter turns.

    Returns them, and each one's number of turns.
    """
    each = int(len(images) * share / (TURNS - 1))
    parts = list(enumerate(images.split([len(images) - (TURNS - 1) * each, each, each, each])))
    turns = [torch.full((len(part),), turn, device=images.device) for turn, part in parts]
    return torch.cat([part.rot90(turn, (1, 2)) for turn, part in parts]), torch.cat(turns)

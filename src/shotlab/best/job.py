"""Training `best`: classification over all training classes."""

import torch
from torch import Tensor, nn
from torch.optim import SGD, AdamW

from shotlab.best.muon import Muon
from shotlab.best.network import BestNetwork
from shotlab.best.params import BestParams
from shotlab.data.augment import augment
from shotlab.data.imageset import ImageSet
from shotlab.hashing import derive_seed
from shotlab.heads.head import loss_and_accuracy
from shotlab.pretraining.job import batch_rows, classifier
from shotlab.training.loop import Point
from shotlab.training.schedules import step_at
from shotlab.training.seeding import seeded
from shotlab.training.team import MicroBatches
from shotlab.training.validation import Validation

WARM_UP = 0.03


class BestJob:
    def __init__(
        self, train: ImageSet, validation: Validation, params: BestParams, seed: int
    ) -> None:
        self.train, self.validation, self.params, self.seed = train, validation, params, seed
        self.steps, self.validate_every = params.steps, params.validate_every
        self.hardware = validation.hardware
        self.images = self.hardware.store(train.images)
        classes = len(train.counts)
        outputs = classes if not params.turned else 4 * classes if params.joint else classes + 4
        with seeded(derive_seed(seed, "best")):
            self.network = BestNetwork(params)
            self.classifier = classifier(params.widths[-1], params.classifier_hidden, outputs)
        self.model = self.hardware.place(nn.ModuleList([self.network, self.classifier]))
        backbone = self.network.stem.backbone
        self.backbone = torch.compile(backbone) if self.hardware.compile else backbone
        kernels = [w for w in backbone.stages.parameters() if w.ndim == 4]
        rest = [
            w
            for w in [*backbone.parameters(), *self.classifier.parameters()]
            if w not in set(kernels)
        ]
        self.optimizers = [Muon(kernels, params.lr), AdamW(rest, params.adam_lr, fused=True)]
        self.rates = [params.lr, params.adam_lr]
        if params.sgd:
            self.optimizers, self.rates = (
                [SGD(kernels + rest, 0.2, 0.9, weight_decay=5e-4, nesterov=True)],
                [0.2],
            )
        units = min(params.batch_size, len(self.images))
        self.batch = MicroBatches(self.model, self.hardware.team, units, params.micro_batches, 2)

    def step(self, step: int) -> dict[str, Tensor]:
        self.model.train()
        loss, accuracy = self.batch.backward(self.optimizers, lambda part: self._loss(step, part))
        done = (step + 0.5) / self.steps
        for optimizer, peak in zip(self.optimizers, self.rates, strict=True):
            step_at(optimizer, peak * min(done / WARM_UP, (1 - done) / (1 - WARM_UP)))
        return {"train_loss": loss, "train_accuracy": accuracy}

    def validate(self) -> Point:
        return self.validation.of(self.network.eval(), self.network.head)

    def _loss(self, step: int, part: slice) -> tuple[Tensor, Tensor]:
        params = self.params
        rows = batch_rows(len(self.images), self.batch.units, self.seed, step)[part]
        generator = torch.Generator().manual_seed(
            derive_seed(self.seed, "augment", step, part.start)
        )
        images = augment(self.hardware.take(self.images, rows), params.augment, generator)
        labels = self.hardware.tensor(self.train.labels[rows])
        turns = torch.zeros_like(labels)
        each = round(len(rows) * params.turned / 3)
        for turn in (1, 2, 3):
            some = slice((turn - 1) * each, turn * each)
            images[some], turns[some] = images[some].rot90(turn, (1, 2)).clone(), turn
        if params.turned and params.joint:
            labels = 4 * labels + turns
        if params.mixup:
            share = float(torch.distributions.Beta(params.mixup, params.mixup).sample())
            order = torch.randperm(len(rows))
            images = share * images + (1 - share) * images[order]
        with self.hardware.autocast():
            logits = self.classifier(self.backbone(images)[-1].mean((2, 3))).float()
        if params.turned and not params.joint:
            loss, accuracy = loss_and_accuracy(logits[:, 4:], labels, params.label_smoothing)
            return loss + loss_and_accuracy(logits[:, :4], turns)[0], accuracy
        loss, accuracy = loss_and_accuracy(logits, labels, params.label_smoothing)
        if params.mixup:
            loss = (
                share * loss
                + (1 - share) * loss_and_accuracy(logits, labels[order], params.label_smoothing)[0]
            )
        return loss, accuracy

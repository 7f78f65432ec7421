"""Training the controllers on all training images, with everything else frozen."""

from collections.abc import Callable

import torch
from torch import Tensor

from shotlab.core.hashing import derive_seed
from shotlab.heads.scaled import loss_and_accuracy
from shotlab.methods.metadapt.controllers.modules import ControlledNetwork
from shotlab.methods.metadapt.controllers.params import ControllerParams
from shotlab.methods.metadapt.search.features import StemFeatures
from shotlab.methods.metadapt.search.network import SearchedNetwork
from shotlab.training.loop import Point
from shotlab.training.schedules import rate, sgd, step_at
from shotlab.training.seeding import seeded
from shotlab.training.team import MicroBatches


class ControllerJob:
    """Every step has episodes of each shot. `build` makes the network, given its parameters."""

    def __init__(
        self,
        features: StemFeatures,
        searched: SearchedNetwork,
        params: ControllerParams,
        seed: int,
        build: Callable[..., ControlledNetwork] = ControlledNetwork,
    ) -> None:
        self.features, self.params, self.seed = features, params, seed
        self.steps, self.validate_every = params.steps, params.validate_every
        with seeded(derive_seed(seed, "controllers")):
            self.network = build(searched.pretrain, searched.search, params, searched.hub)
        self.model = features.hardware.place(self.network).eval().controllers
        self.network.load_state_dict(self.network.state_dict() | searched.state_dict())
        self.optimizers = [sgd((w for w in self.model.parameters() if w.requires_grad), params)]
        self.batch = MicroBatches(
            self.model, features.hardware.team, params.episodes_per_step, params.micro_batches
        )
        self.validation = features.validation.changed(
            way=params.way, shots=params.shots, episodes=params.validation_episodes
        )

    def step(self, step: int) -> dict[str, Tensor]:
        def metrics(part: slice) -> tuple[Tensor, Tensor, Tensor]:
            by_shot = [self._loss(shot, step, part) for shot in self.params.shots]
            losses, accuracies = map(torch.stack, zip(*by_shot, strict=True))
            return losses.sum(), losses.mean(), accuracies.mean()

        self.model.train()
        _, loss, accuracy = self.batch.backward(self.optimizers, metrics)
        step_at(self.optimizers[0], rate(self.params, step))
        return {"train_loss": loss, "train_accuracy": accuracy}

    def validate(self) -> Point:
        self.model.eval()
        return self.validation.score(self.features.val, self.network.classify, batch=2)

    def _loss(self, shot: int, step: int, part: slice) -> tuple[Tensor, Tensor]:
        tasks = self.features.tasks(
            self.features.classes,
            self.params.shape(shot),
            self.params.episodes_per_step,
            derive_seed(self.seed, "controllers", shot, step),
        )[part]
        with self.features.hardware.autocast():
            logits = self.network.classify(
                tasks.support, tasks.support_labels, tasks.query, tasks.way
            )
        return loss_and_accuracy(logits, tasks.query_labels)

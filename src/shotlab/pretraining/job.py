"""The two pre-training objectives."""

import numpy as np
import torch
from torch import Tensor, nn

from shotlab.data.augment import augment
from shotlab.data.episodes import sample_episodes
from shotlab.data.imageset import ImageSet
from shotlab.hashing import derive_seed
from shotlab.heads.head import loss_and_accuracy
from shotlab.pretraining.network import Network
from shotlab.pretraining.params import PretrainParams
from shotlab.training.device import in_batches, seeded
from shotlab.training.loop import Point
from shotlab.training.schedules import descend, rate, sgd
from shotlab.training.validation import Validation


def _classifier(params: PretrainParams, classes: int) -> nn.Module:
    """Thrown away after training. A hidden layer takes on what is specific to these classes."""
    width, hidden = params.backbone.widths[-1], params.classifier_hidden
    if not hidden:
        return nn.Linear(width, classes)
    return nn.Sequential(
        nn.Linear(width, hidden), nn.BatchNorm1d(hidden), nn.ReLU(), nn.Linear(hidden, classes)
    )


class PretrainJob:
    def __init__(
        self, train: ImageSet, validation: Validation, params: PretrainParams, seed: int
    ) -> None:
        self.train, self.validation, self.params, self.seed = train, validation, params, seed
        self.steps, self.validate_every = params.steps, params.validate_every
        self.hardware = validation.hardware
        self.images = self.hardware.tensor(train.images)
        with seeded(derive_seed(seed, "pretrain")):
            self.network = Network(params)
            self.classifier = _classifier(params, len(train.counts))
        self.model = self.hardware.place(nn.ModuleList([self.network, self.classifier]))
        self.optimizers = [sgd(self.model.parameters(), params, nesterov=True)]

    def step(self, step: int) -> dict[str, Tensor]:
        self.model.train()
        objective = self._episodes if self.params.objective == "episodes" else self._classification
        logits, labels = objective(step)
        loss, accuracy = loss_and_accuracy(
            logits, self.hardware.tensor(labels), self.params.label_smoothing
        )
        descend(self.optimizers[0], loss, rate(self.params, step))
        return {"train_loss": loss, "train_accuracy": accuracy}

    def validate(self) -> Point:
        self.model.eval()
        features = in_batches(self.network, self.validation.images)
        return self.validation.score(features, self.network.head)

    def _classification(self, step: int) -> tuple[Tensor, np.ndarray]:
        """Logits over all training classes. Each epoch goes through the images in a new order."""
        size = min(self.params.batch_size, len(self.images))
        epoch, batch = divmod(step, len(self.images) // size)
        generator = np.random.default_rng(derive_seed(self.seed, "epoch", epoch))
        rows = generator.permutation(len(self.images))[batch * size : (batch + 1) * size]
        return self.classifier(self._embed(rows, step).mean((2, 3))), self.train.labels[rows]

    def _episodes(self, step: int) -> tuple[Tensor, np.ndarray]:
        """The head's logits for the queries of a few episodes."""
        count = self.params.episodes_per_step
        episodes = sample_episodes(
            self.train.rows,
            self.params.episode,
            derive_seed(self.seed, "pretrain episodes", step),
            range(count),
        )
        rows = np.hstack([episodes.support, episodes.query])
        features = self._embed(rows.ravel(), step).unflatten(0, rows.shape)
        support, query = features.tensor_split([episodes.support.shape[1]], dim=1)
        labels = self.hardware.tensor(episodes.labels(episodes.support))
        logits = self.network.head(support, labels, query, episodes.way)
        return logits, episodes.labels(episodes.query)

    def _embed(self, rows: np.ndarray, step: int) -> Tensor:
        generator = torch.Generator().manual_seed(derive_seed(self.seed, "augment", step))
        images = augment(self.images[rows], self.params.augment, generator)
        with self.hardware.autocast():
            return self.network(images).float()

"""The two pre-training objectives."""

from collections.abc import Callable
from functools import lru_cache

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
from shotlab.training.loop import Point
from shotlab.training.schedules import rate, sgd, step_at
from shotlab.training.seeding import seeded
from shotlab.training.team import MicroBatches
from shotlab.training.validation import Validation


def classifier(width: int, hidden: int, classes: int) -> nn.Module:
    """Thrown away after training. A hidden layer takes on what is specific to these classes."""
    if not hidden:
        return nn.Linear(width, classes)
    return nn.Sequential(
        nn.Linear(width, hidden), nn.BatchNorm1d(hidden), nn.ReLU(), nn.Linear(hidden, classes)
    )


class PretrainJob:
    """Trains a new ResNet-12, or whichever network `build` makes."""

    def __init__(
        self,
        train: ImageSet,
        validation: Validation,
        params: PretrainParams,
        seed: int,
        build: Callable[[], Network] | None = None,
    ) -> None:
        self.train, self.validation, self.params, self.seed = train, validation, params, seed
        self.steps, self.validate_every = params.steps, params.validate_every
        self.hardware, self.episodic = validation.hardware, params.objective == "episodes"
        self.images = self.hardware.store(train.images)
        with seeded(derive_seed(seed, "pretrain")):
            self.network = build() if build else Network(params)
            self.model = nn.ModuleList([self.network])
            if not self.episodic:
                width = self.network.width(train.images.shape[1])
                self.model.append(classifier(width, params.classifier_hidden, len(train.counts)))
        self.hardware.place(self.model)
        self.embed = torch.compile(self.network) if self.hardware.compile else self.network
        learning = [weight for weight in self.model.parameters() if weight.requires_grad]
        self.optimizers = [sgd(learning, params, nesterov=True)]
        units = params.episodes_per_step if self.episodic else params.batch_size
        self.batch = MicroBatches(
            self.model,
            self.hardware.team,
            min(units, len(self.images)),
            params.micro_batches,
            least=1 if self.episodic else 2,  # For the classifier's batch norm.
        )

    def step(self, step: int) -> dict[str, Tensor]:
        def metrics(part: slice) -> tuple[Tensor, Tensor]:
            logits, labels = (self._episodes if self.episodic else self._classification)(step, part)
            smoothing = self.params.label_smoothing
            return loss_and_accuracy(logits, self.hardware.tensor(labels), smoothing)

        self.model.train()
        loss, accuracy = self.batch.backward(self.optimizers, metrics)
        step_at(self.optimizers[0], rate(self.params, step))
        return {"train_loss": loss, "train_accuracy": accuracy}

    def validate(self) -> Point:
        return self.validation.of(self.network.eval(), self.network.head)

    def _classification(self, step: int, part: slice) -> tuple[Tensor, np.ndarray]:
        """Logits over all training classes."""
        rows = batch_rows(len(self.images), self.batch.units, self.seed, step)[part]
        return self.model[1](self._embed(rows, step, part).mean((2, 3))), self.train.labels[rows]

    def _episodes(self, step: int, part: slice) -> tuple[Tensor, np.ndarray]:
        """The head's logits for the queries of a few episodes."""
        episodes = sample_episodes(
            self.train.rows,
            self.params.episode,
            derive_seed(self.seed, "pretrain episodes", step),
            range(part.start, part.stop),
        )
        rows = np.hstack([episodes.support, episodes.query])
        features = self._embed(rows.ravel(), step, part).unflatten(0, rows.shape)
        support, query = features.tensor_split([episodes.support.shape[1]], dim=1)
        labels = self.hardware.tensor(episodes.labels(episodes.support))
        logits = self.network.head(support, labels, query, episodes.way)
        return logits, episodes.labels(episodes.query)

    def _embed(self, rows: np.ndarray, step: int, part: slice) -> Tensor:
        seed = derive_seed(self.seed, "augment", step) + part.start
        images = self.hardware.take(self.images, rows)
        images = augment(images, self.params.augment, torch.Generator().manual_seed(seed))
        with self.hardware.autocast():
            return self.embed(images).float()


def batch_rows(count: int, size: int, seed: int, step: int) -> np.ndarray:
    """A step's `size` rows. Each epoch goes through all `count` in a new order."""
    epoch, batch = divmod(step, count // size)
    return _shuffled(count, derive_seed(seed, "epoch", epoch))[batch * size : (batch + 1) * size]


@lru_cache(maxsize=1)
def _shuffled(count: int, seed: int) -> np.ndarray:
    """Kept for the epoch, or a step would take longer the more images there are."""
    return np.random.default_rng(seed).permutation(count)

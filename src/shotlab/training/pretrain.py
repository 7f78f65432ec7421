"""Training a learner on the training classes: by episodes, or by classifying all of them."""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
import torch
from torch import Tensor, nn

from shotlab.core.hashing import derive_seed
from shotlab.data.augment import augment
from shotlab.data.episodes import sample_episodes
from shotlab.data.imageset import ImageSet
from shotlab.heads.scaled import loss_and_accuracy
from shotlab.models.foreign import preserved
from shotlab.models.learner import Batch, Learner
from shotlab.models.network import PretrainedNetwork, compiled_features
from shotlab.training.loop import Point
from shotlab.training.pretrain_params import PretrainParams
from shotlab.training.seeding import seeded
from shotlab.training.team import MicroBatches
from shotlab.training.validation import Validation


def classifier(width: int, hidden: int, classes: int, layers: int = 1) -> nn.Module:
    """Thrown away after training. Hidden `layers` take on what is specific to these classes."""
    if not hidden:
        return nn.Linear(width, classes)
    return nn.Sequential(*hidden_layers(width, hidden, layers), nn.Linear(hidden, classes))


def hidden_layers(width: int, hidden: int, layers: int) -> list[nn.Module]:
    parts: list[nn.Module] = []
    for inputs in [width] + [hidden] * (layers - 1):
        parts += [nn.Linear(inputs, hidden), nn.BatchNorm1d(hidden), nn.ReLU()]
    return parts


class PretrainJob:
    """Trains a new ResNet-12, or the learner that `build` makes, which may have its own loss."""

    def __init__(
        self,
        train: ImageSet,
        validation: Validation,
        params: PretrainParams,
        seed: int,
        build: Callable[[], Learner] | None = None,
    ) -> None:
        self.train, self.validation, self.params, self.seed = train, validation, params, seed
        self.steps, self.validate_every = params.steps, params.validate_every
        self.hardware, self.episodic = validation.hardware, params.objective == "episodes"
        self.images = self.hardware.store(train.images)
        with seeded(derive_seed(seed, "pretrain")):
            self.network = build() if build else PretrainedNetwork(params)
            self.model = nn.ModuleList([self.network])
            if not self.episodic:
                self.model.append(self._classifier())
        self.hardware.place(self.model)
        self.embed = torch.compile(self.network) if self.hardware.compile else self.network
        if params.compiled and not build and self.hardware.device == "cpu":
            self.embed = partial(compiled_features, self.network)
        learning = [weight for weight in self.model.parameters() if weight.requires_grad]
        self.optimizers = [self.network.optimizer(learning, params)]
        # The schedule keeps the ratios between an optimiser's groups.
        self.shares = [group["lr"] / params.lr for group in self.optimizers[0].param_groups]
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
            batch = (self._episodes if self.episodic else self._classification)(step, part)
            return self.network.loss(batch), loss_and_accuracy(batch.logits, batch.labels)[1]

        self.model.train()
        loss, accuracy = self.batch.backward(self.optimizers, metrics)
        for group, share in zip(self.optimizers[0].param_groups, self.shares, strict=True):
            group["lr"] = share * self.network.rate(step, self.params)
        self.optimizers[0].step()
        return {"train_loss": loss, "train_accuracy": accuracy}

    def validate(self) -> Point:
        with preserved(self.network.eval()):
            return self.validation.of(self.network, self.network.logits)

    def _classifier(self) -> nn.Module:
        with torch.no_grad():
            width = self.network.eval()(torch.zeros(1, *self.train.images.shape[1:])).shape[1]
        classes = len(self.train.counts)
        own = self.network.classifier(width, classes)
        return classifier(width, self.params.classifier_hidden, classes) if own is None else own

    def _classification(self, step: int, part: slice) -> Batch:
        """Logits over all training classes."""
        rows = batch_rows(len(self.images), self.batch.units, self.seed, step)[part]
        features = self._embed(rows, step, part)
        labels = self.hardware.tensor(self.train.labels[rows])
        return Batch(self.model[1](features.mean((2, 3))), labels, features, labels)

    def _episodes(self, step: int, part: slice) -> Batch:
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
        labels = self.hardware.tensor(episodes.support_labels)
        logits = self.network.logits(support, labels, query, episodes.way)
        truth = self.hardware.tensor(episodes.query_labels)
        classes = self.hardware.tensor(self.train.labels[episodes.query])
        return Batch(logits, truth, query, classes, support, labels)

    def _embed(self, rows: np.ndarray, step: int, part: slice) -> Tensor:
        seed = derive_seed(self.seed, "augment", step) + part.start
        images = self.hardware.take(self.images, rows)
        images = augment(images, self.params.augment, torch.Generator().manual_seed(seed))
        with self.hardware.autocast():
            return self.embed(images).float()


class Untrained:
    """The job of a learner that needs no training, only its score on the validation classes."""

    steps, validate_every, optimizers = 0, 1, ()

    def __init__(self, network: Learner, validation: Validation) -> None:
        self.model = self.network = validation.hardware.place(network).eval()
        self.validation = validation

    def step(self, step: int) -> dict[str, Tensor]:
        return {}

    def validate(self) -> Point:
        return self.validation.of(self.network, self.network.logits)


def batch_rows(count: int, size: int, seed: int, step: int) -> np.ndarray:
    """A step's `size` rows. Each epoch goes through all `count` in a new order."""
    epoch, batch = divmod(step, count // size)
    return _shuffled(count, derive_seed(seed, "epoch", epoch))[batch * size : (batch + 1) * size]


@lru_cache(maxsize=1)
def _shuffled(count: int, seed: int) -> np.ndarray:
    """Kept for the epoch, or a step would take longer the more images there are."""
    return np.random.default_rng(seed).permutation(count)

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
from shotlab.models.network import PretrainedNetwork, compiled_stages
from shotlab.models.resnet12 import ConvNorm
from shotlab.training.loop import Point
from shotlab.training.muon import Muon
from shotlab.training.pretrain_params import PretrainParams
from shotlab.training.seeding import seeded
from shotlab.training.team import MicroBatches
from shotlab.training.validation import Validation

RGB = 3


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


def stages(network: Learner, images: Tensor) -> tuple[Tensor, Tensor]:
    """The stem's maps, and the features."""
    maps = network.stem(images)
    return maps, network.embed(maps)


def kernels_on_maps(network: Learner) -> list[Tensor]:
    """Those of a ResNet-12 that Muon moves: all but the two that read pixels."""
    layers = [part.conv for part in network.modules() if isinstance(part, ConvNorm)]
    return [layer.weight for layer in layers if layer.in_channels > RGB]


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
                self.model.extend(self._classifiers(both=bool(params.stem_loss) and not build))
        self.hardware.place(self.model)
        compiled = params.compiled and not build and self.hardware.device == "cpu"
        plain = torch.compile(stages) if self.hardware.compile else stages
        self.stages = partial(compiled_stages if compiled else plain, self.network)
        kernels = kernels_on_maps(self.network) if params.muon_lr and not build else []
        others = [w for w in self.model.parameters() if w.requires_grad and w not in set(kernels)]
        self.optimizers = [self.network.optimizer(others, params)]
        if params.muon_lr and kernels:
            self.optimizers.append(Muon(kernels, params.muon_lr))
        # The schedule keeps the ratios between the groups of weights.
        self.shares = [group["lr"] / params.lr for group in self._groups()]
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
            batch, more = (self._episodes if self.episodic else self._classification)(step, part)
            return self.network.loss(batch) + more, loss_and_accuracy(batch.logits, batch.labels)[1]

        self.model.train()
        loss, accuracy = self.batch.backward(self.optimizers, metrics)
        for group, share in zip(self._groups(), self.shares, strict=True):
            group["lr"] = share * self.network.rate(step, self.params)
        for optimizer in self.optimizers:
            optimizer.step()
        return {"train_loss": loss, "train_accuracy": accuracy}

    def validate(self) -> Point:
        with preserved(self.network.eval()):
            return self.validation.of(self.network, self.network.logits)

    def _groups(self) -> list[dict]:
        return [group for optimizer in self.optimizers for group in optimizer.param_groups]

    def _classifiers(self, *, both: bool) -> list[nn.Module]:
        """That of the features and, with `both`, that of the stem's maps."""
        with torch.no_grad():
            maps, features = stages(self.network.eval(), torch.zeros(1, *self.images.shape[1:]))
        params, classes = self.params, len(self.train.counts)
        if (own := self.network.classifier(features.shape[1], classes)) is not None:
            return [own]
        return [
            classifier(one.shape[1], params.classifier_hidden, classes, params.classifier_layers)
            for one in [features, maps][: 1 + both]
        ]

    def _classification(self, step: int, part: slice) -> tuple[Batch, Tensor | float]:
        """Logits over all training classes, and what the stem's classifier adds to the loss."""
        rows = batch_rows(len(self.images), self.batch.units, self.seed, step)[part]
        maps, features = self._stages(rows, step, part)
        labels = self.hardware.tensor(self.train.labels[rows])
        batch = Batch(self.model[1](features.mean((2, 3))), labels, features, labels)
        on_stem = (batch._replace(logits=one(maps.mean((2, 3)))) for one in self.model[2:])
        return batch, self.params.stem_loss * sum(map(self.network.loss, on_stem))

    def _episodes(self, step: int, part: slice) -> tuple[Batch, float]:
        """The head's logits for the queries of a few episodes, and nothing more for the loss."""
        episodes = sample_episodes(
            self.train.rows,
            self.params.episode,
            derive_seed(self.seed, "pretrain episodes", step),
            range(part.start, part.stop),
        )
        rows = np.hstack([episodes.support, episodes.query])
        features = self._stages(rows.ravel(), step, part)[1].unflatten(0, rows.shape)
        support, query = features.tensor_split([episodes.support.shape[1]], dim=1)
        labels = self.hardware.tensor(episodes.support_labels)
        logits = self.network.logits(support, labels, query, episodes.way)
        truth = self.hardware.tensor(episodes.query_labels)
        classes = self.hardware.tensor(self.train.labels[episodes.query])
        return Batch(logits, truth, query, classes, support, labels), 0.0

    def _stages(self, rows: np.ndarray, step: int, part: slice) -> list[Tensor]:
        seed = derive_seed(self.seed, "augment", step) + part.start
        images = self.hardware.take(self.images, rows)
        images = augment(images, self.params.augment, torch.Generator().manual_seed(seed))
        with self.hardware.autocast():
            return [one.float() for one in self.stages(images)]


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

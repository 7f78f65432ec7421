"""Few-shot classification with Conv-4 (§4.2)."""

import numpy as np
import torch
from torch import Tensor, nn

from shotlab.core.hashing import derive_seed
from shotlab.data.episodes import sample_episodes
from shotlab.data.imageset import ImageSet
from shotlab.heads.scaled import loss_and_accuracy
from shotlab.methods.bsmall.learners import adapted_learner
from shotlab.methods.bsmall.maml import Tasks
from shotlab.methods.bsmall.networks import build
from shotlab.methods.bsmall.params import Architecture, ClassificationParams
from shotlab.methods.bsmall.sparse import SparseModel
from shotlab.models.learner import Support
from shotlab.training.device import Hardware
from shotlab.training.loop import SCORE, Point


def allowed_images(train: ImageSet, params: ClassificationParams) -> ImageSet:
    """The training images that these parameters allow. They are the same for every seed."""
    train = train.sample(params.images) if params.images else train
    if not params.classes:
        return train
    chosen = np.random.default_rng(0).permutation(len(train.counts))[: params.classes]
    names = list(train.counts)
    return ImageSet.from_classes({names[n]: list(train.images[train.rows[n]]) for n in chosen})


class Classification:
    score, minimise = SCORE, False

    def __init__(
        self, train: ImageSet, val: ImageSet, params: ClassificationParams, hardware: Hardware
    ) -> None:
        self.params, self.hardware = params, hardware
        train = allowed_images(train, params)
        self.classes = {"train": train.rows, "val": val.rows}
        self.stored = {"train": hardware.store(train.images), "val": hardware.store(val.images)}
        self.architecture = Architecture(
            kind="conv4", width=params.width, outputs=params.way, size=train.images.shape[1]
        )

    def network(self) -> nn.Module:
        return build(self.architecture, self.params.unit_dropout)

    def tasks(self, seed: int) -> Tasks:
        return self._draw("train", seed, range(self.params.tasks_per_step))

    @torch.no_grad()
    def validate(self, model: SparseModel) -> Point:
        scores, learner = [], adapted_learner(model, self.params, self.hardware, transductive=True)
        for number in range(self.params.validation_tasks):
            tasks = self._draw("val", derive_seed("selection"), range(number, number + 1))
            score = learner.fit(Support(tasks.support, tasks.support_targets, self.params.way))
            logits = score(tasks.query)[0]
            scores.append(torch.stack(loss_and_accuracy(logits, tasks.query_targets[0])))
        loss, accuracy = torch.stack(scores).mean(0).tolist()
        return {self.score: accuracy, "val_loss": loss}

    def _draw(self, split: str, seed: int, numbers: range) -> Tasks:
        episodes = sample_episodes(self.classes[split], self.params.shape, seed, numbers)

        def labelled(rows: np.ndarray, labels: np.ndarray) -> tuple[Tensor, Tensor]:
            return self.hardware.take(self.stored[split], rows), self.hardware.tensor(labels)

        support = labelled(episodes.support, episodes.support_labels)
        return Tasks(*support, *labelled(episodes.query, episodes.query_labels))

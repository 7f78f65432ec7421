"""Few-shot classification with Conv-4 (§4.2)."""

import numpy as np
import torch
from torch import Tensor

from shotlab.bsmall.core.maml import Tasks
from shotlab.bsmall.core.params import Architecture, ClassificationParams
from shotlab.bsmall.core.sparse import SparseModel
from shotlab.data.episodes import sample_episodes
from shotlab.data.imageset import ImageSet
from shotlab.evaluation.learner import Learner, Scorer, Support
from shotlab.hashing import derive_seed
from shotlab.heads.head import loss_and_accuracy
from shotlab.training.device import Hardware
from shotlab.training.loop import SCORE, Point


class AdaptedLearner(Learner):
    """If `transductive`, batch norm uses the queries' own statistics, as the paper's does."""

    batch = 10

    def __init__(self, model: SparseModel, *, transductive: bool) -> None:
        self.model, self.transductive = model, transductive

    def fit(self, support: Support) -> Scorer:
        predictors = [
            self.model.adapt(images, labels, transductive=self.transductive)
            for images, labels in zip(support.features, support.labels, strict=True)
        ]
        return lambda query: torch.stack(
            [predict(images) for predict, images in zip(predictors, query, strict=True)]
        )


class Classification:
    score, minimise = SCORE, False

    def __init__(
        self, train: ImageSet, val: ImageSet, params: ClassificationParams, hardware: Hardware
    ) -> None:
        self.train, self.val, self.params, self.hardware = train, val, params, hardware
        self.architecture = Architecture(
            kind="conv4", width=params.width, outputs=params.way, size=train.images.shape[1]
        )

    def tasks(self, seed: int) -> Tasks:
        return self._draw(self.train, seed, range(self.params.tasks_per_step))

    @torch.no_grad()
    def validate(self, model: SparseModel) -> Point:
        scores = []
        for number in range(self.params.validation_tasks):
            tasks = self._draw(self.val, derive_seed("selection"), range(number, number + 1))
            support, labels, query, truth = (part[0] for part in tasks)
            logits = model.adapt(support, labels, transductive=True)(query)
            scores.append(torch.stack(loss_and_accuracy(logits, truth)))
        loss, accuracy = torch.stack(scores).mean(0).tolist()
        return {self.score: accuracy, "val_loss": loss}

    def _draw(self, images: ImageSet, seed: int, numbers: range) -> Tasks:
        episodes = sample_episodes(images.rows, self.params.shape, seed, numbers)

        def labelled(rows: np.ndarray) -> tuple[Tensor, Tensor]:
            tensor = self.hardware.tensor
            return tensor(images.images[rows]), tensor(episodes.labels(rows))

        return Tasks(*labelled(episodes.support), *labelled(episodes.query))

"""Accuracy on fixed episodes of the validation classes, by which training chooses."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from shotlab.core.hashing import derive_seed
from shotlab.data.episodes import Episodes, sample_episodes
from shotlab.data.imageset import ImageSet
from shotlab.data.params import EpisodeShape, ValidationParams
from shotlab.training.device import Hardware
from shotlab.training.loop import SCORE, Point

# (support, labels, query, way) to (episodes, Q, way) logits
Classify = Callable[[Tensor, Tensor, Tensor, int], Tensor]


class Validation:
    """The episodes are the same for every seed and stage, and no training step draws from them."""

    def __init__(self, images: ImageSet, params: ValidationParams, hardware: Hardware) -> None:
        pool = images.sample(params.images_per_class)
        self.source, self.params, self.hardware = images, params, hardware
        self.images = hardware.store(pool.images)
        self.episodes = {
            shot: self.draw(pool.rows, params.shape(shot), derive_seed("selection", shot))
            for shot in params.shots
        }

    def draw(self, classes: Sequence[np.ndarray], shape: EpisodeShape, seed: int) -> Episodes:
        return sample_episodes(classes, shape, seed, range(self.params.episodes))

    def changed(self, **changes: object) -> "Validation":
        """Other episodes of the same images."""
        return type(self)(self.source, self.params.changed(changes), self.hardware)

    def of(self, embed: Callable[[Tensor], Tensor], classify: Classify) -> Point:
        return self.score(self.hardware.in_batches(embed, self.images), classify)

    @torch.no_grad()
    def score(self, features: Tensor, classify: Classify, batch: int = 50) -> Point:
        """features: one row for each of `self.images`. Percent, for each shot and over shots."""
        point = {}
        for shot, episodes in self.episodes.items():
            correct = []
            for start in range(0, len(episodes.support), batch):
                some = slice(start, start + batch)
                support, query = episodes.support[some], episodes.query[some]
                labels = self.hardware.tensor(episodes.support_labels[some])
                fitted, scored = (self.hardware.take(features, rows) for rows in (support, query))
                logits = classify(fitted, labels, scored, episodes.way)
                correct.append(logits.argmax(2).cpu().numpy() == episodes.query_labels[some])
            point[f"{SCORE}_{shot}shot"] = 100 * float(np.concatenate(correct).mean())
        return {SCORE: float(np.mean(list(point.values()))), **point}

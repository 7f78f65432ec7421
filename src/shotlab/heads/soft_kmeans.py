"""Soft k-means (Ren et al., 2018, "Meta-Learning for Semi-Supervised Few-Shot Classification")."""

from typing import ClassVar

import torch
from pydantic import NonNegativeInt, PositiveFloat
from torch import Tensor

from shotlab.heads.geometry import class_means, squared_distances, unit
from shotlab.heads.head import Head


class SoftKMeans(Head):
    """Each query joins each prototype by its probability. The support keeps its labels.

    The queries are the paper's unlabelled set. Its backbone learns the distances' scale; here
    features have unit length, and `scale` sets it.
    """

    transductive: ClassVar[bool] = True

    steps: NonNegativeInt = 1
    scale: PositiveFloat = 10.0

    def logits(self, support: Tensor, targets: Tensor, query: Tensor) -> Tensor:
        points = unit(torch.cat([support, query], 1))
        support, query = points.split([support.shape[1], query.shape[1]], 1)
        logits = -self.scale * squared_distances(class_means(targets, support), query)
        for _ in range(self.steps):
            means = class_means(torch.cat([targets, logits.softmax(1)], 2), points)
            logits = -self.scale * squared_distances(means, query)
        return logits

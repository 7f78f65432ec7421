"""Class weights that start at the prototypes, and descend a loss with Adam."""

from typing import ClassVar

import torch
from pydantic import NonNegativeInt, PositiveFloat
from torch import Tensor

from shotlab.heads.geometry import METRICS, Metric, class_means, lengths, unit
from shotlab.heads.head import Head


class Descent(Head):
    """Logits are `scale` times the `metric` between a class's weights and a unit feature.

    The loss is the support's mean cross-entropy, unless a head changes `loss_gradient`. Gradients
    are written out, because autograd would pass over the weights a dozen times a step.
    """

    differentiable: ClassVar[bool] = False

    steps: NonNegativeInt = 100
    lr: PositiveFloat = 1e-3
    scale: PositiveFloat = 15.0
    metric: Metric = "cosine"

    def loss_gradient(self, logits: Tensor, targets: Tensor) -> Tensor:
        """The loss's gradient in the support's logits, (episodes, way, S).

        A transductive head's `logits` are (episodes, way, S + Q), the queries' last.
        """
        return cross_entropy_gradient(logits.softmax(1), targets)

    def logits(self, support: Tensor, targets: Tensor, query: Tensor) -> Tensor:
        points = unit(torch.cat([support, query], 1) if self.transductive else support)
        weights, metric = class_means(targets, points[:, : support.shape[1]]), METRICS[self.metric]
        optimiser = torch.optim.Adam([weights], self.lr, fused=True)
        weights.grad = gradient = torch.empty_like(weights)
        for _ in range(self.steps):
            similarity, a, b = metric(weights @ points.mT, lengths(weights))
            slope = self.scale * self.loss_gradient(self.scale * similarity, targets)
            torch.bmm(slope * a, points, out=gradient)
            gradient.addcmul_(weights, (slope * b).sum(2, keepdim=True), value=-1)
            optimiser.step()
        return self.scale * metric(weights @ query.mT / lengths(query).mT, lengths(weights))[0]


def cross_entropy_gradient(probabilities: Tensor, targets: Tensor) -> Tensor:
    """Of the mean over images, in the logits. All are (episodes, way, images)."""
    return (probabilities - targets) / targets.shape[2]


def through_softmax(probabilities: Tensor, gradient: Tensor) -> Tensor:
    """From a gradient in the probabilities to that in the logits. All (episodes, way, images)."""
    weighted = probabilities * gradient
    return weighted.addcmul_(probabilities, weighted.sum(1, keepdim=True), value=-1)

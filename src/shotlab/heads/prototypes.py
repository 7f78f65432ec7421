"""The nearest class mean (Snell et al., 2017)."""

import torch
from torch import Tensor
from torch.nn import functional as F

from shotlab.heads.head import Head, Scorer, check_episodes


def prototype_logits(support: Tensor, labels: Tensor, query: Tensor, *, way: int) -> Tensor:
    """Minus each query's mean squared difference from each class's mean.

    support: (episodes, S, D). labels: (episodes, S). query: (episodes, Q, D).
    Returns (episodes, Q, way), with minus infinity for a class that has no support.
    """
    check_episodes(support, labels, query, way)
    return fit_prototypes(support, labels, way)(query)


def fit_prototypes(support: Tensor, labels: Tensor, way: int) -> Scorer:
    members = F.one_hot(labels.long(), way).double()
    counts = members.sum(1, keepdim=True)
    means = (members / counts.clamp(min=1)).mT @ support.double()

    def score(query: Tensor) -> Tensor:
        points = query.double()
        squares = points.square().sum(2, keepdim=True) + means.square().sum(2)[:, None]
        logits = (2 * points @ means.mT - squares) / support.shape[2]
        return logits.masked_fill(counts == 0, -torch.inf).to(query.dtype)

    return score


class Prototypes(Head):
    """The nearest class mean."""

    def fit(self, support: Tensor, labels: Tensor, way: int) -> Scorer:
        return fit_prototypes(support, labels, way)

    def logits(self, support: Tensor, targets: Tensor, query: Tensor) -> Tensor:
        return self.fit(support, targets.argmax(1), targets.shape[1])(query).mT

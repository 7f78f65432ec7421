"""`best_transductive`: a head of the catalogue on `best`'s features."""

import torch
from torch import Tensor
from torch.nn import functional as F

from shotlab.heads.head import Head, Scorer
from shotlab.models.learner import Learner, Support


def on_principal_axes(support: Tensor, query: Tensor) -> tuple[Tensor, ...]:
    """(episodes, images, features), less the episode's mean and of unit length.

    They come back on the episode's principal axes. That keeps every distance, in only as many
    dimensions as there are images, and does not depend on their order.
    """
    points = torch.cat([support, query], 1)
    points = F.normalize(points - points.mean(1, keepdim=True), dim=2)
    variances, axes = torch.linalg.eigh(points @ points.mT)
    return (axes * variances.clamp(min=0).sqrt()[:, None]).tensor_split([support.shape[1]], 1)


class TransductiveLearner(Learner):
    transductive = True

    def __init__(self, network: Learner, head: Head) -> None:
        super().__init__(network.stem)
        self.classify = head

    def fit(self, support: Support) -> Scorer:
        def logits(query: Tensor) -> Tensor:
            known, unknown = on_principal_axes(support.features.flatten(2), query.flatten(2))
            return self.classify(known, support.labels, unknown, way=support.way)

        return logits

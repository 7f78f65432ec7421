"""FEAT (Ye et al., 2020, "Few-Shot Learning via Embedding Adaptation with Set-to-Set Functions").

A transformer layer adapts the prototypes to each other. The queries are left as they are.
"""

from collections.abc import Iterator

import torch
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor, nn

from shotlab.core.config import Fraction
from shotlab.core.lab import Lab
from shotlab.evaluation.method import Method
from shotlab.heads.geometry import label_means
from shotlab.heads.head import Scorer
from shotlab.heads.scaled import UnscaledHead, loss_and_accuracy
from shotlab.methods.catalogue import BRANCH, catalogued
from shotlab.models.conv4 import Embedding
from shotlab.models.learner import Batch
from shotlab.training.from_scratch import EpisodicParams, FromScratch, from_scratch


class FeatParams(EpisodicParams):
    """The training of FEAT.

    `temperature` divides the squared distances, and `contrastive` weighs the second loss.
    """

    temperature: PositiveFloat = 16.0
    contrastive: NonNegativeFloat = 0.1
    dropout: Fraction = 0.5


class SetToSet(UnscaledHead):
    def __init__(self, width: int, temperature: float, dropout: float) -> None:
        super().__init__()
        self.temperature = temperature
        self.projections = nn.Linear(width, 3 * width, bias=False)
        self.out = nn.Sequential(nn.Linear(width, width), nn.Dropout(dropout))
        self.norm = nn.LayerNorm(width)

    def rows(self, maps: Tensor) -> Tensor:
        return maps.to(self.scale.dtype).amax((3, 4))

    def adapt(self, sets: Tensor) -> Tensor:
        """One head of self-attention within each set of (..., members, width), as a residual."""
        queries, keys, values = self.projections(sets).chunk(3, -1)
        attention = (queries @ keys.mT / sets.shape[-1] ** 0.5).softmax(-1)
        return self.norm(sets + self.out(attention @ values))

    def logits(self, rows: Tensor, centres: Tensor) -> Tensor:
        """(episodes, images, width) and (episodes, way, width) to (episodes, images, way)."""
        return -(rows[:, :, None] - centres[:, None]).square().sum(3) / self.temperature

    def fit(self, support: Tensor, labels: Tensor, way: int) -> Scorer:
        prototypes = self.adapt(label_means(self.rows(support), labels, way))
        return lambda query: self.logits(self.rows(query), prototypes)

    def contrastive_loss(self, maps: Tensor, labels: Tensor, way: int) -> Tensor:
        """Each class's images are adapted together, and should stay nearest to their own centre.

        maps: (episodes, images, channels, height, width), with as many images in every class.
        """
        labels, order = labels.sort(dim=1, stable=True)
        rows = self.rows(maps).take_along_dim(order[..., None], 1)
        adapted = self.adapt(rows.unflatten(1, (way, -1)))
        return loss_and_accuracy(self.logits(adapted.flatten(1, 2), adapted.mean(2)), labels)[0]


class Feat(FromScratch):
    Params = FeatParams
    head: SetToSet

    def __init__(self, params: FeatParams, side: int) -> None:
        stem = Embedding(params.filters)
        head = SetToSet(params.filters, params.temperature, params.dropout)
        super().__init__(params, side, stem, head)

    def loss(self, batch: Batch) -> Tensor:
        assert batch.support is not None
        assert batch.support_labels is not None
        maps = torch.cat([batch.support, batch.features], 1)
        labels = torch.cat([batch.support_labels, batch.labels], 1)
        contrastive = self.head.contrastive_loss(maps, labels, batch.logits.shape[2])
        return super().loss(batch) + self.params.contrastive * contrastive


RECIPE = from_scratch("feat", Feat, branch=BRANCH)


def methods(lab: Lab) -> Iterator[Method]:
    return catalogued(lab, RECIPE)

"""Relation networks (Sung et al., 2018, "Learning to Compare"): the distance is a network too."""

from collections.abc import Iterator

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from shotlab.core.lab import Lab
from shotlab.evaluation.method import Method
from shotlab.heads.geometry import label_means
from shotlab.heads.head import Scorer
from shotlab.heads.scaled import UnscaledHead
from shotlab.methods.catalogue import BRANCH, catalogued
from shotlab.models.conv4 import Embedding, flat_width
from shotlab.models.learner import Batch
from shotlab.training.from_scratch import EpisodicParams, FromScratch, from_scratch


class RelationParams(EpisodicParams):
    """The training of a relation network, whose fully connected layer is `hidden` wide."""

    hidden: PositiveInt = 8


class RelationModule(UnscaledHead):
    """Its logits are the relation scores before their sigmoid."""

    def __init__(self, filters: int, side: int, hidden: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(2 * filters, filters, 3, padding=1, bias=False)
        self.rest = nn.Sequential(
            *(nn.BatchNorm2d(filters), nn.MaxPool2d(2), nn.ReLU()),
            nn.Conv2d(filters, filters, 3, padding=1, bias=False),
            *(nn.BatchNorm2d(filters), nn.MaxPool2d(2), nn.ReLU(), nn.Flatten()),
            *(nn.Linear(flat_width(filters, side), hidden), nn.ReLU(), nn.Linear(hidden, 1)),
        )

    def relations(self, classes: Tensor, queries: Tensor) -> Tensor:
        """The module on each class's maps, joined in depth to each query's. Returns (Q, way).

        The first convolution is linear, so it takes each half once, and not once for each pair.
        """
        of_class, of_query = (
            F.conv2d(maps, weight, padding=1)
            for maps, weight in zip((classes, queries), self.first.weight.chunk(2, 1), strict=True)
        )
        pairs = of_query[:, None] + of_class
        return self.rest(pairs.flatten(0, 1)).view(pairs.shape[:2])

    def fit(self, support: Tensor, labels: Tensor, way: int) -> Scorer:
        """One episode at a time, since its pairs take `way` times the room of its queries."""
        classes = label_means(self.rows(support), labels, way).unflatten(2, support.shape[2:])
        return lambda query: torch.stack([*map(self.relations, classes, query)])


class RelationNet(FromScratch):
    """The embedding's last two pools move to the relation module."""

    Params = RelationParams

    def __init__(self, params: RelationParams, side: int) -> None:
        stem = Embedding(params.filters, pools=2)
        super().__init__(params, side, stem, RelationModule(params.filters, side, params.hidden))

    def loss(self, batch: Batch) -> Tensor:
        """The squared error of the relation scores, from 1 for a match and from 0 otherwise."""
        matches = F.one_hot(batch.labels, batch.logits.shape[2])
        return F.mse_loss(batch.logits.sigmoid(), matches.to(batch.logits))


RECIPE = from_scratch("relation_net", RelationNet, branch=BRANCH)


def methods(lab: Lab) -> Iterator[Method]:
    return catalogued(lab, RECIPE)

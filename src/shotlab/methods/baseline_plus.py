"""Baseline++ (Chen et al., 2019, "A Closer Look at Few-shot Classification").

Conv-4 learns the training classes through a cosine classifier. Each support gets a new one.
"""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field, PositiveFloat
from torch import Tensor, nn
from torch.nn import functional as F

from shotlab.core.lab import Lab
from shotlab.data.params import AugmentParams
from shotlab.evaluation.method import Method
from shotlab.heads.finetune import Finetune
from shotlab.heads.head import Scorer
from shotlab.heads.scaled import UnscaledHead
from shotlab.methods.catalogue import BRANCH, catalogued
from shotlab.models.conv4 import Embedding
from shotlab.training.from_scratch import AdamParams, FromScratch, from_scratch


class BaselinePlusParams(AdamParams):
    """The training of Baseline++. `scale` multiplies the cosines to the training classes."""

    batch_size: Annotated[int, Field(ge=2)] = 128
    augment: AugmentParams = AugmentParams()
    scale: PositiveFloat = 10.0


class CosineClassifier(nn.Linear):
    def __init__(self, width: int, classes: int, scale: float) -> None:
        super().__init__(width, classes, bias=False)
        self.scale = scale

    def forward(self, features: Tensor) -> Tensor:
        """(images, width) to (images, classes): the scaled cosine to each class's weights."""
        return self.scale * F.normalize(features, dim=1) @ F.normalize(self.weight, dim=1).T


class NewClassifier(UnscaledHead):
    def fit(self, support: Tensor, labels: Tensor, way: int) -> Scorer:
        return lambda query: Finetune()(self.rows(support), labels, self.rows(query), way=way)


class BaselinePlus(FromScratch):
    """Its maps become one position, since training averages over positions."""

    Params = BaselinePlusParams

    def __init__(self, params: BaselinePlusParams, side: int) -> None:
        stem = nn.Sequential(Embedding(params.filters), nn.Flatten(), nn.Unflatten(1, (-1, 1, 1)))
        super().__init__(params, side, stem, NewClassifier())

    def classifier(self, width: int, classes: int) -> nn.Module:
        return CosineClassifier(width, classes, self.params.scale)


RECIPE = from_scratch("baseline_plus", BaselinePlus, branch=BRANCH)


def methods(lab: Lab) -> Iterator[Method]:
    return catalogued(lab, RECIPE)

"""`best_transductive`: a head of the catalogue on `best`'s features."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from shotlab.core.config import Changes
from shotlab.core.method import Method, Scoring
from shotlab.evaluation.learner import Learner, Support
from shotlab.heads import catalogue
from shotlab.heads.catalogue.common.base import CatalogueHead
from shotlab.heads.shapes import Scorer
from shotlab.methods.baselines.network import Fixed
from shotlab.methods.best.recipe import BestScoring
from shotlab.models.network import Network

TRANSDUCTIVE = "best_transductive"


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

    def __init__(self, network: Network, head: CatalogueHead) -> None:
        self.stem, self.head, self.parameters = network.stem, head, network.size

    def fit(self, support: Support) -> Scorer:
        def logits(query: Tensor) -> Tensor:
            known, unknown = on_principal_axes(support.features.flatten(2), query.flatten(2))
            return self.head(known, support.labels, unknown, way=support.way)

        return logits


@dataclass(frozen=True)
class Transductive(Fixed):
    entry: Changes
    has_gap, commands, plain = False, (), ""

    @property
    def params(self) -> Changes:
        return {"head": self.entry["head"], **catalogue.from_entry(self.entry).model_dump()}

    def learner(self, scoring: Scoring) -> Learner:
        return TransductiveLearner(self.network(scoring), catalogue.from_entry(self.entry))


class ScoringWithHead(BestScoring):
    """One stage for both rows, since they share the features."""

    def offered(self) -> Sequence[Method]:
        readout, entry = (
            self.readout_by(self.lab, self.dataset, self.seed),
            self.lab.at(TRANSDUCTIVE),
        )
        return [*super().offered(), *[Transductive(TRANSDUCTIVE, (readout,), entry)] * bool(entry)]

    @property
    def sections(self) -> list[str]:
        return [*super().sections, TRANSDUCTIVE]

    @property
    def logged(self) -> Changes:
        return super().logged | {one.name: one.params for one in self.methods if one.params}

    @property
    def modules(self) -> list[str]:
        return [*super().modules, *catalogue.MODULES]

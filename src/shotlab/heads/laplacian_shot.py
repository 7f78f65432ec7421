"""LaplacianShot (Ziko et al., 2020, "Laplacian Regularized Few-Shot Learning")."""

from typing import ClassVar

import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor

from shotlab.heads.bd_cspn import rectified
from shotlab.heads.geometry import unit_products
from shotlab.heads.head import Head


class LaplacianShot(Head):
    """Queries take the label of a near prototype, and of their nearest `neighbours`.

    `weight` is the paper's λ, here one value for all data sets. `scale` and `keep_shift` rectify
    the prototypes as in `bd_cspn`.
    """

    transductive: ClassVar[bool] = True
    differentiable: ClassVar[bool] = False
    group_bytes: ClassVar[int] = 24 << 20

    steps: NonNegativeInt = 20
    neighbours: PositiveInt = 3
    weight: NonNegativeFloat = 0.3
    scale: PositiveFloat = 10.0
    keep_shift: bool = True

    def logits(self, support: Tensor, targets: Tensor, query: Tensor) -> Tensor:
        gram, count = unit_products(support, query), support.shape[1]
        found = rectified(gram, targets, self.scale, None, self.keep_shift)
        logits = unary = 2 * found.products - found.squares - found.query_squares
        nearest = nearest_neighbours(gram[:, count:, count:], self.neighbours)
        places = nearest.flatten(1)[:, None].expand(-1, targets.shape[1], -1)
        for _ in range(self.steps):  # Each minimises the paper's bound on the objective.
            votes = logits.softmax(1).gather(2, places).unflatten(2, nearest.shape[1:]).sum(2)
            logits = unary.add(votes, alpha=self.weight)
        return logits


def nearest_neighbours(gram: Tensor, count: int) -> Tensor:
    """(episodes, count, Q): the other queries that are nearest to each, given their products."""
    nearness = gram - gram.diagonal(dim1=1, dim2=2)[..., None] / 2
    nearness.diagonal(dim1=1, dim2=2).fill_(-torch.inf)
    episodes, queries, _ = gram.shape
    nearest = gram.new_empty(episodes, min(count, queries - 1), queries, dtype=torch.long)
    for rank in nearest.unbind(1):  # For so few, this is several times faster than `topk`.
        rank.copy_(nearness.max(1).indices)
        nearness.scatter_(1, rank[:, None], -torch.inf)
    return nearest

"""BD-CSPN (Liu et al., 2020, "Prototype Rectification for Few-Shot Learning")."""

from typing import ClassVar, NamedTuple

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor

from shotlab.heads.geometry import TINY, unit_products
from shotlab.heads.head import Head


class BDCSPN(Head):
    """The cosine to prototypes that the queries have rectified.

    `top` is the paper's Z, the queries that a class takes, or None for all. `scale` is its ε.
    Without `keep_shift`, the queries are shifted to rectify, and then scored where they were,
    as in easyfsl and in Veilleux et al.'s code.
    """

    transductive: ClassVar[bool] = True

    top: PositiveInt | None = 8
    scale: PositiveFloat = 10.0
    keep_shift: bool = True

    def logits(self, support: Tensor, targets: Tensor, query: Tensor) -> Tensor:
        gram = unit_products(support, query)
        found = rectified(gram, targets, self.scale, self.top, self.keep_shift)
        return self.scale * _cosines(*found)


class Prototypes(NamedTuple):
    """Their (episodes, way, Q) products with the queries, and the squared lengths of both."""

    products: Tensor
    squares: Tensor
    query_squares: Tensor


def rectified(
    gram: Tensor, targets: Tensor, scale: float, top: int | None, keep_shift: bool
) -> Prototypes:
    """Against the intra-class bias: means of the support and of the queries that each class is
    surest of, weighted by a softmax of their cosines to the basic prototype.

    gram: (episodes, S + Q, S + Q). A prototype is a mixture of the points, so that is all it takes.
    """
    count = targets.shape[2]
    moved, along_shift = shifted(gram, count)
    basic = targets / targets.sum(2, keepdim=True)
    products = basic @ moved[:, :count]
    squares = (products[..., :count] * basic).sum(2, keepdim=True)
    known, guessed = _cosines(products, squares, _diagonal(moved)).tensor_split([count], 2)
    known = known.masked_fill(targets == 0, -torch.inf)
    guessed = guessed.masked_fill(guessed < guessed.amax(1, keepdim=True), -torch.inf)
    if top is not None and top < guessed.shape[2]:
        guessed = guessed.masked_fill(guessed < guessed.topk(top).values[..., -1:], -torch.inf)
    weights = (scale * torch.cat([known, guessed], 2)).softmax(2)

    products = weights @ moved
    squares = (products * weights).sum(2, keepdim=True)
    if not keep_shift:
        products = products - (weights * along_shift).sum(2, keepdim=True)
    query_squares = _diagonal(moved if keep_shift else gram)
    return Prototypes(products[..., count:], squares, query_squares[..., count:])


def shifted(gram: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Against the cross-class bias: add ξ, the support's mean less the queries', to each query.

    Returns the points' products afterwards: with each other, and with ξ as (episodes, 1, S + Q).
    """
    is_query = torch.ones_like(gram[:, :1])
    is_query[..., :count] = 0
    shift = (1 - is_query) / count - is_query / (gram.shape[1] - count)  # ξ as a mixture.
    before = shift @ gram
    after = before + is_query * (before * shift).sum(2, keepdim=True)
    return gram.baddbmm(torch.cat([is_query, before], 1).mT, torch.cat([after, is_query], 1)), after


def _diagonal(gram: Tensor) -> Tensor:
    return gram.diagonal(dim1=1, dim2=2)[:, None]


def _cosines(products: Tensor, squares: Tensor, other_squares: Tensor) -> Tensor:
    return products * squares.clamp(min=TINY).rsqrt() * other_squares.clamp(min=TINY).rsqrt()

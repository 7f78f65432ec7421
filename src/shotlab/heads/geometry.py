"""Lengths, means and distances of (episodes, images, D) features."""

from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F

TINY = 1e-12
# Below this, float32 leaves no digit of a squared distance between unit features.
LEAST_SQUARE = 1e-7


def lengths(points: Tensor) -> Tensor:
    """(episodes, images, 1), and never zero."""
    return torch.linalg.vector_norm(points, dim=2, keepdim=True).clamp(min=TINY)


def unit(points: Tensor) -> Tensor:
    return points * lengths(points).reciprocal()


def class_means(shares: Tensor, points: Tensor) -> Tensor:
    """shares: (episodes, way, images), each image's weight in each class. To (episodes, way, D)."""
    return (shares / shares.sum(2, keepdim=True)) @ points


def label_means(points: Tensor, labels: Tensor, way: int) -> Tensor:
    """labels: (episodes, images). Returns (episodes, way, D), with zeros for an absent class."""
    members = F.one_hot(labels.long(), way).to(points)
    return (members / members.sum(1, keepdim=True).clamp(min=1)).mT @ points


def cosines(centres: Tensor, points: Tensor) -> Tensor:
    """(episodes, centres, images)."""
    return unit(centres) @ points.mT / lengths(points).mT


def squared_distances(centres: Tensor, points: Tensor) -> Tensor:
    """(episodes, centres, images)."""
    squares = lengths(centres).square() + lengths(points).square().mT
    return squares.baddbmm(centres, points.mT, alpha=-2)


def unit_products(support: Tensor, query: Tensor) -> Tensor:
    """(episodes, S + Q, S + Q): the products of all the features at length 1, the queries' last."""
    across = support @ query.mT
    rows = [support @ support.mT, across], [across.mT, query @ query.mT]
    gram = torch.cat([torch.cat(row, 2) for row in rows], 1)
    scales = gram.diagonal(dim1=1, dim2=2).clamp(min=TINY**2).rsqrt()
    return gram * scales[:, None] * scales[..., None]


# Similarities of class weights w to unit features x, with their derivatives written out. Each takes
# the products w·x, (episodes, way, images), and the lengths of w, (episodes, way, 1). Its
# derivative in w has the form a·x - b·w, so it returns the similarity, a and b.
Metric = Literal["cosine", "squared", "euclidean"]


def cosine(products: Tensor, length: Tensor) -> tuple[Tensor, Tensor | float, Tensor | float]:
    similarity = products / length
    return similarity, length.reciprocal(), similarity / length.square()


def squared(products: Tensor, length: Tensor) -> tuple[Tensor, Tensor | float, Tensor | float]:
    """Minus half the squared distance."""
    return products - (length.square() + 1) / 2, 1.0, 1.0


def euclidean(products: Tensor, length: Tensor) -> tuple[Tensor, Tensor | float, Tensor | float]:
    """Minus the distance."""
    distance = (length.square() + 1 - 2 * products).clamp(min=LEAST_SQUARE).sqrt()
    return -distance, (slope := distance.reciprocal()), slope


METRICS = {"cosine": cosine, "squared": squared, "euclidean": euclidean}

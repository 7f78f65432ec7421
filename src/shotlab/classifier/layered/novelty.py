"""Novelty: by how many standard deviations an image is stranger than the labelled ones were."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import stdtrit
from torch import Tensor

from shotlab.classifier.fitting.familiarity import familiarity, held_out_cosines
from shotlab.classifier.fitting.folds import Labelled
from shotlab.classifier.layered.mixing import fold_interval
from shotlab.classifier.layered.patches import bank_of, distances, log_distance

FEWEST_GROUPS = 3
# No threshold is a quantile that rests on so many of the highest scores.
HIGHEST = 2
# Up to this share of the groups may be odd, and usual ones are taken for odd with this chance.
MOST_ODD, ODD_CHANCE = 0.2, 0.01


class Usual(NamedTuple):
    """What the labelled images showed while their group was held out.

    There are two signs of strangeness: the distance of an image's patches from the bank, and how
    far its output falls short of `least_cosine` to each class's direction in `means`. `middle`
    and `deviation` are those of each sign. With one class there is only the first.
    `scores` has the novelty of the images that `rows` numbers, and `weights` sum to 1 a group.
    """

    means: Tensor
    least_cosine: Tensor
    middle: Tensor
    deviation: Tensor
    rows: Tensor
    scores: Tensor
    weights: Tensor


def usual(outputs: np.ndarray, kept: Sequence[Tensor], patches: int, data: Labelled) -> Usual:
    """outputs: the first model's. kept: each image's patches, all `patches` of them or a few."""
    means, least = familiarity(outputs, data)
    whole = np.array([len(own) == patches for own in kept])
    rows = np.flatnonzero(whole & (data.units[data.labels] > 1))
    bank, owners = bank_of(kept, patches)
    by_patches = [
        log_distance(distances(kept[row].float(), bank[others])).item()
        for row in rows.tolist()
        for others in [data.groups[owners] != data.groups[row]]
    ]
    shortfall = -(held_out_cosines(outputs, data)[1] - least).max(1)[rows]
    signs = np.stack([by_patches, shortfall], 1)[:, : min(data.way, 2)]
    _, group, sizes = np.unique(data.groups[rows], return_inverse=True, return_counts=True)
    weights = 1 / sizes[group]
    middle, deviation = _moments(signs, weights)
    scores = ((signs - middle) / deviation).max(1)
    values = [torch.tensor(x, dtype=torch.float32) for x in (means, least, middle, deviation)]
    held = [torch.tensor(x, dtype=torch.float32) for x in (scores, weights)]
    return Usual(*values, torch.tensor(rows), *held)  # type: ignore[call-arg]


def most_novelty(scores: np.ndarray, weights: np.ndarray, false_rejects: float) -> float:
    """The novelty that a new image of a known class exceeds with the chance `false_rejects`.

    Among n held-out groups a new image is equally likely to take any of n + 1 ranks. Where that
    rank is the highest or near it, one odd group would decide, so a prediction bound is used.
    """
    if (count := _count(weights)) < 2:
        return math.inf
    capped = np.minimum(scores, _outlier_limit(scores, weights))
    if (rank := (count + 1) * (1 - false_rejects)) <= count - HIGHEST:
        return _at_rank(capped, weights, rank)
    return max(_bound(capped, weights, false_rejects), _at_rank(capped, weights, count - HIGHEST))


def most_novelty_by_rank(scores: np.ndarray, weights: np.ndarray, false_rejects: float) -> float:
    """The threshold of a classifier that was stored in version 2 or 3 of the format."""
    if (count := _count(weights)) < 2:
        return math.inf
    if (rank := (count + 1) * (1 - false_rejects)) <= count:
        return _at_rank(scores, weights, rank)
    return max(_bound(scores, weights, false_rejects), float(scores.max()))


def reject_range(scores: np.ndarray, weights: np.ndarray, most: float) -> tuple[float, float]:
    """Clopper and Pearson's 95% interval, in percent, for the share of new images above `most`."""
    count = float(weights.sum())
    return fold_interval(float(weights @ (scores > most)) / count, count, 1)[1:]


def _outlier_limit(scores: np.ndarray, weights: np.ndarray) -> float:
    """The score above which the highest few are too far from the rest (after Rosner, 1983).

    The most that may be odd are tried first, so that two odd ones cannot hide each other.
    """
    order = np.argsort(scores)
    scores, weights = scores[order], weights[order]
    from_here = weights[::-1].cumsum()[::-1]
    for first in np.flatnonzero(from_here <= max(MOST_ODD * _count(weights), 1) + 1e-4):
        if (rest := _count(weights[:first])) >= 2:
            limit = _bound(scores[:first], weights[:first], ODD_CHANCE / (rest + 1))
            if scores[first] > limit:
                return limit
    return math.inf


def _bound(scores: np.ndarray, weights: np.ndarray, chance: float) -> float:
    """Student's prediction bound: one more score exceeds it with that chance, if all are normal."""
    count, (middle, deviation) = _count(weights), _moments(scores, weights)
    return float(middle + stdtrit(count - 1, 1 - chance) * math.sqrt(1 + 1 / count) * deviation)


def _at_rank(scores: np.ndarray, weights: np.ndarray, rank: float) -> float:
    order = np.argsort(scores)
    return float(np.interp(rank, weights[order].cumsum(), scores[order]))


def _count(weights: np.ndarray) -> int:
    return round(float(weights.sum()))


def _moments(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    count = weights.sum()
    if round(count) < 2:
        return np.zeros(values.shape[1:]), np.ones(values.shape[1:])
    middle = weights @ values / count
    return middle, np.sqrt(weights @ (values - middle) ** 2 / (count - 1)).clip(min=1e-3)

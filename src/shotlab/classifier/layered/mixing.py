"""The mixed-kernel head, fitted to grouped images, calibrated and measured."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import softmax
from scipy.stats import beta
from torch import Tensor
from torch.nn import functional as F

from shotlab.classifier.fitting.folds import Labelled
from shotlab.classifier.fitting.measurement import OUTER_FOLDS, Accuracy, Measurement
from shotlab.classifier.fitting.selection import calibrate
from shotlab.core.progress import Progress
from shotlab.heads import kernel_mix

# Where no image can be held out.
UNCALIBRATED_SCALE = 6.0
# The interval's upper end counts this many groups as one. benchmarks/classifier_choice.py sets it.
UPPER_DISCOUNT = 3.0
# The ridge nearly interpolates, so a large class wins too often whatever its images weigh. Each
# class's logit is divided by this power of its size. benchmarks/classifier_unequal.py sets it.
SIZE_POWER = 0.5
# This share of a part's usual deviation is added to each feature's, in `fisher_ratios`.
LEAST_DEVIATION = 0.1


class Mix(NamedTuple):
    """alpha: (parts,). weight: (features, way). centre, and the scale `focus`: (1, features)."""

    alpha: Tensor
    centre: Tensor
    weight: Tensor
    focus: Tensor

    def logits(self, features: Tensor, sizes: Sequence[int]) -> Tensor:
        return kernel_mix.logits(
            features * self.focus, self.centre * self.focus, self.weight, sizes
        )


class FoldMeasurement(Measurement):
    def interval(self, share: float, count: float) -> Accuracy:
        return fold_interval(share, count)


def fold_interval(share: float, count: float, discount: float = UPPER_DISCOUNT) -> Accuracy:
    """Clopper and Pearson's interval, with a longer upper arm.

    A fold's classifier has fewer images than the final one, and two images that mislead each
    other are both wrong. On few images the estimate thus errs low more often than it errs high.
    """
    right, wrong = share * count, (1 - share) * count
    low = beta.ppf(0.025, right, wrong + 1) if right > 1e-6 else 0
    high = beta.ppf(0.975, right / discount + 1, wrong / discount) if wrong > 1e-6 else 1
    return Accuracy(100 * share, 100 * float(low), 100 * float(high))


def fit_mix(
    features: Tensor, sizes: Sequence[int], data: Labelled, *, focused: bool = False
) -> Mix:
    task = kernel_mix.Task(
        torch.eye(data.way)[data.labels],
        torch.tensor(data.weights, dtype=torch.float32),
        torch.tensor(data.groups),
    )
    evidence = kernel_mix.evidence(features, task, sizes)
    alpha, centre = evidence.alpha(), kernel_mix.centre_of(features, task)
    focus = torch.ones_like(centre)
    if focused and evidence.paired:
        focus = fisher_ratios(features - centre, task, sizes)
    weight = kernel_mix.ridge(features * focus, task, sizes, alpha)
    units = torch.tensor(data.units).clamp(min=1)
    return Mix(alpha, centre, weight * (units.float().mean() / units) ** SIZE_POWER, focus)


def fisher_ratios(offsets: Tensor, task: kernel_mix.Task, sizes: Sequence[int]) -> Tensor:
    """(1, features): each centred feature's deviation between classes, over that within them."""
    shares = task.targets * task.weights[:, None]
    means = task.targets @ (F.normalize(shares, 1, 0).T @ offsets)
    between, within, total = (
        (task.weights @ x.square()).sqrt() for x in (means, offsets - means, offsets)
    )
    usual = torch.cat([part.mean().expand_as(part) for part in total.split(list(sizes))])
    return (between / (within + LEAST_DEVIATION * usual).clamp(min=kernel_mix.TINY))[None]


def fold_count(data: Labelled) -> int:
    """As many as a usual class has groups, so that a fold takes the same share of each class.

    With more, a held-out image's class would be short of an image while its rivals are not.
    """
    several = data.units[data.units > 1]
    return min(int(np.median(several)), OUTER_FOLDS) if len(several) else 0


def cross_validate(
    features: Tensor, sizes: Sequence[int], data: Labelled, *, focused: bool = False
) -> tuple[float, Measurement]:
    """The scale that calibrates the logits, and each image's answer while it was held out.

    α is chosen anew in each fold. A fold's confidences have the scale that suits the other folds.
    """
    logits, fold = np.full((len(data.labels), data.way), -np.inf), np.full(len(data.labels), -1)
    folds = list(data.folds(count)) if (count := fold_count(data)) else []
    with Progress("Measuring", len(folds), unit="folds") as progress:
        for number, (fitted, scored) in enumerate(folds):
            mix = fit_mix(features[fitted], sizes, data[fitted], focused=focused)
            found = mix.logits(features[scored], sizes).numpy()
            logits[scored], fold[scored] = np.where(data[fitted].units > 0, found, -np.inf), number
            progress.update(number + 1)

    def scale(rows: np.ndarray) -> float:
        return calibrate(logits[rows], data[rows])[0] if rows.any() else UNCALIBRATED_SCALE

    held = fold >= 0
    scales = np.array([scale(held & (fold != number)) for number in range(len(folds))])
    scaled = scales[fold[held], None] * logits[held]
    probabilities = softmax(scaled, axis=1) if held.any() else scaled
    return scale(held), FoldMeasurement(np.flatnonzero(held), data[held], probabilities)

"""How well the whole procedure does on images that neither its choice nor its head has seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from shotlab.classifier.fitting.folds import Labelled
from shotlab.classifier.fitting.selection import choose
from shotlab.core.progress import Progress

OUTER_FOLDS = 10


class Accuracy(NamedTuple):
    """In percent, with a 95% interval."""

    mean: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.mean:.1f}% (95% interval {self.low:.1f} to {self.high:.1f})"


@dataclass(frozen=True)
class Measurement:
    """`rows` numbers the images that could be scored. The other fields cover those alone."""

    rows: np.ndarray
    data: Labelled
    probabilities: np.ndarray

    @property
    def predicted(self) -> np.ndarray:
        return self.probabilities.argmax(1)

    @property
    def confidence(self) -> np.ndarray:
        return self.probabilities.max(1)

    @property
    def right(self) -> np.ndarray:
        return self.predicted == self.data.labels

    def accuracy(self, label: int | None = None) -> Accuracy | None:
        """Balanced accuracy, or one class's recall. None if no such image was scored."""
        chosen = np.full(len(self.rows), True) if label is None else self.data.labels == label
        if not chosen.any():
            return None
        return self.interval(*share_and_count(self.right[chosen], self.data[chosen]))

    def interval(self, share: float, count: float) -> Accuracy:
        return wilson(share, count)

    def coverage(self, threshold: float) -> tuple[float, float]:
        """The percentage of images with at least that confidence, and the accuracy on them."""
        weights = self.data.weights * (self.confidence >= threshold)
        share = float(weights.sum())
        return 100 * share, 100 * float(weights @ self.right) / share if share else np.nan

    @property
    def confusion(self) -> np.ndarray:
        """Counts of images, by label and then by prediction."""
        way = self.data.way
        return np.bincount(self.data.labels * way + self.predicted, minlength=way**2).reshape(
            way, -1
        )

    @property
    def errors(self) -> np.ndarray:
        """Positions of the images that were taken for another class, surest first."""
        order = np.argsort(-self.confidence, kind="stable")
        return order[~self.right[order]]


def measure(features: Sequence[np.ndarray], data: Labelled) -> Measurement:
    """Nested cross-validation: each fold's choice and calibration see only its fitted images."""
    probabilities = np.full((len(data.labels), data.way), np.nan)
    folds = list(data.folds(OUTER_FOLDS))
    with Progress("Measuring", len(folds), unit="folds") as progress:
        for done, (fitted, scored) in enumerate(folds, 1):
            choice = choose([x[fitted] for x in features], data[fitted])
            probabilities[scored] = choice.probabilities([x[scored] for x in features])
            progress.update(done)
    rows = np.flatnonzero(~np.isnan(probabilities[:, 0]))
    return Measurement(rows, data[rows], probabilities[rows])


def share_and_count(hits: np.ndarray, data: Labelled) -> tuple[float, float]:
    """Of the images, with the same weight for every class and, within it, for every group."""
    by_group = np.bincount(data.groups, data.weights)
    # Kish's effective count. Small classes weigh as much as large ones, and so lower it.
    return min(float(data.weights @ hits), 1), 1 / float(by_group @ by_group)


def wilson(share: float, count: float) -> Accuracy:
    """Wilson's score interval, which keeps a width when every answer is right."""
    share, spread = min(share, 1), float(ndtri(0.975)) ** 2 / count
    centre = (share + spread / 2) / (1 + spread)
    half = (spread * share * (1 - share) + spread**2 / 4) ** 0.5 / (1 + spread)
    return Accuracy(100 * share, 100 * max(centre - half, 0), 100 * min(centre + half, 1))

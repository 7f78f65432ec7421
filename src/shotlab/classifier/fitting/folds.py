"""Folds that keep groups whole, and weights by which a group counts once."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Labelled:
    """labels, groups: (images,). A unit is the images that one group has in one class."""

    labels: np.ndarray
    groups: np.ndarray
    way: int

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(self.labels[rows], self.groups[rows], self.way)

    @property
    def shares(self) -> np.ndarray:
        """Each image's share of its unit."""
        keys = self.groups * self.way + self.labels
        _, unit, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        return 1 / sizes[unit]

    @property
    def units(self) -> np.ndarray:
        """How many each class has."""
        return np.bincount(self.labels, self.shares, self.way).round().astype(int)

    @property
    def weights(self) -> np.ndarray:
        """They sum to 1. Every class has the same share, and within it every unit."""
        weights = self.shares / self.units[self.labels]
        return weights / weights.sum()

    def folds(self, count: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Masks of the images to fit and to score. None is scored whose class was not fitted."""
        fold = self._dealt(count)
        for number in range(count):
            fitted = fold != number
            known = np.unique(self.labels[fitted])
            scored = ~fitted & np.isin(self.labels, known)
            if len(known) > 1 and scored.any():
                yield fitted, scored

    def _dealt(self, count: int) -> np.ndarray:
        """Each image's fold. A group goes where its classes are scarcest, rare classes first."""
        groups, units = pd.factorize(self.groups)[0], self.units
        members = pd.Series(self.labels).groupby(groups).unique().tolist()
        order = np.random.default_rng(0).permutation(len(members))
        held = np.zeros((count, self.way))
        fold = np.full(len(members), -1)
        for group in sorted(order, key=lambda group: units[members[group]].min()):
            classes = members[group]
            if units[classes].max() > 1:  # Else it could never be scored, so it is always fitted.
                crowding = (held[:, classes] / units[classes]).sum(1)
                fold[group] = np.lexsort([held.sum(1), crowding])[0]
                held[fold[group], classes] += 1
        return fold[groups]

"""Telling an image of a known class from one like none of them."""

import numpy as np
from sklearn.preprocessing import normalize

from shotlab.classifier.fitting.folds import Labelled

# The share of the known classes' new images that may be taken for strangers.
FALSE_ALARMS = 0.05


def familiarity(features: np.ndarray, data: Labelled) -> tuple[np.ndarray, float]:
    """Each class's mean direction, and the cosine to the nearest below which an image is strange.

    features: (images, features), of length 1. The threshold comes from each group's cosines to
    means without that group. Where no group can be spared it is -1, and nothing is strange.
    """
    members = (data.labels == np.arange(data.way)[:, None]) * data.shares
    sums = members @ features
    nearest = np.full(len(features), np.nan)
    for group in np.unique(data.groups):
        own = data.groups == group
        without = sums - members[:, own] @ features[own]
        without[members[:, ~own].sum(1) == 0] = 0
        nearest[own] = (features[own] @ normalize(without).T).max(1)
    known = data.units[data.labels] > 1
    if not known.any():
        return normalize(sums), -1.0
    weights = data[known].weights
    threshold = np.quantile(nearest[known], FALSE_ALARMS, weights=weights, method="inverted_cdf")
    return normalize(sums), float(threshold)

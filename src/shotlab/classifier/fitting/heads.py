"""Three ways to a linear head on centred features of length 1."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from shotlab.classifier.fitting.folds import Labelled

# (points, labels, the points' weights) to one row for each class among the labels
Solver = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


class LinearHead(NamedTuple):
    """centre: (features,). weight: (way, features). bias: (way,), 0 or, if absent, -inf."""

    centre: np.ndarray
    weight: np.ndarray
    bias: np.ndarray

    def logits(self, features: np.ndarray) -> np.ndarray:
        return normalize(features - self.centre) @ self.weight.T + self.bias


def prototypes(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The cosine to each class's mean. A distance would favour classes with many images."""
    return normalize(((y == np.unique(y)[:, None]) * weights) @ x)


def svm(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Crammer and Singer's. `svm_logits` would need memory for classes × images² numbers."""
    model = LinearSVC(
        C=0.3, multi_class="crammer_singer", fit_intercept=False, tol=0.01, random_state=0
    )
    return _by_class(model.fit(x, y, weights))


def logistic(x: np.ndarray, y: np.ndarray, weights: np.ndarray, c: float) -> np.ndarray:
    return _by_class(LogisticRegression(C=c, fit_intercept=False).fit(x, y, weights))


HEADS: dict[str, Solver] = {
    "prototypes": prototypes,
    "svm": svm,
    "logistic": partial(logistic, c=1),
    "logistic_c100": partial(logistic, c=100),  # For classes that differ in small details.
}


def fit_head(name: str, features: np.ndarray, data: Labelled) -> LinearHead:
    """features: (images, features), of length 1. A unit weighs 1 on average, copies or none."""
    weights, present = data.weights, data.units > 0
    centre = weights @ features
    weight = np.zeros((data.way, len(centre)))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # The folds judge the head as it is.
        warnings.filterwarnings("ignore", "The number of unique classes")
        weight[present] = HEADS[name](
            normalize(features - centre), data.labels, weights * data.units.sum()
        )
    return LinearHead(centre, weight, np.where(present, 0, -np.inf))


def _by_class(model: LinearSVC | LogisticRegression) -> np.ndarray:
    """For two classes scikit-learn keeps only the difference between their rows."""
    return model.coef_ if len(model.coef_) > 1 else np.array([[-0.5], [0.5]]) * model.coef_

"""Choosing a model and a head, and the scale that calibrates its logits."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

from shotlab.classifier.fitting.folds import Labelled
from shotlab.classifier.fitting.heads import HEADS, LinearHead, fit_head

FOLDS = 5
SCALES = (1e-3, 1e3)
# For prototypes, where no image can be held out.
UNCALIBRATED_SCALE = 16.0


@dataclass(frozen=True)
class Candidate:
    """`model` numbers the models given. `loss` is the held-out cross-entropy at `scale`."""

    model: int
    head: str
    scale: float
    loss: float


@dataclass(frozen=True)
class Choice:
    """`candidates` starts with the best. `head` is that one's, scaled, and fitted to all images."""

    candidates: list[Candidate]
    head: LinearHead

    @property
    def best(self) -> Candidate:
        return self.candidates[0]

    @property
    def calibrated(self) -> bool:
        return bool(np.isfinite(self.best.loss))

    def probabilities(self, features: Sequence[np.ndarray]) -> np.ndarray:
        return softmax(self.head.logits(features[self.best.model]), axis=1)


def choose(features: Sequence[np.ndarray], data: Labelled) -> Choice:
    """features: (images, features) from each model.

    The lowest cross-entropy wins, since on few images accuracy ties often and is noisier.
    """
    folds = list(data.folds(FOLDS))
    candidates = [Candidate(0, "prototypes", UNCALIBRATED_SCALE, np.nan)]
    if folds:
        held = data[np.concatenate([np.flatnonzero(scored) for _, scored in folds])]
        candidates = []
        for model, x in enumerate(features):
            for name in HEADS:
                logits = [fit_head(name, x[fit], data[fit]).logits(x[out]) for fit, out in folds]
                candidates.append(Candidate(model, name, *calibrate(np.concatenate(logits), held)))
        candidates.sort(key=lambda candidate: round(candidate.loss, 6))
    best = candidates[0]
    centre, weight, bias = fit_head(best.head, features[best.model], data)
    return Choice(candidates, LinearHead(centre, best.scale * weight, bias))


def calibrate(logits: np.ndarray, data: Labelled) -> tuple[float, float]:
    """Temperature scaling (Guo et al., 2017) of (images, way) logits. Returns scale and loss.

    By Laplace's rule, n units without an error still leave a chance of 1 / (n + 2) for one. That
    share of each target goes to the best wrong class, and keeps the scale finite.
    """
    rows, weights = np.arange(len(logits)), data.weights
    rival = np.where(np.eye(data.way, dtype=bool)[data.labels], -np.inf, logits).argmax(1)
    doubt = 1 / (data.units.sum() + 2)

    def loss(log_scale: float) -> float:
        logs = log_softmax(np.exp(log_scale) * logits, axis=1)
        return -float(weights @ ((1 - doubt) * logs[rows, data.labels] + doubt * logs[rows, rival]))

    found = minimize_scalar(loss, bounds=np.log(SCALES), method="bounded")
    return float(np.exp(found.x)), float(found.fun)

"""Logistic regression (Tian et al., 2020, "Rethinking Few-Shot Image Classification")."""

from typing import ClassVar

import torch
from pydantic import PositiveFloat
from torch import Tensor

from shotlab.heads.geometry import unit
from shotlab.heads.head import Head

MAX_STEPS, TOLERANCE = 5000, 1e-7


class Logistic(Head):
    """Minimise `c` times the summed cross-entropy of unit features, plus ½‖W‖². The bias is free.

    The cross-entropy's curvature is at most ½ (Böhning, 1992), so a ridge regression onto the
    logits plus twice their residual never raises the loss. It is repeated, with momentum.
    The paper's `c` is 1.
    """

    differentiable: ClassVar[bool] = False

    c: PositiveFloat = 10.0

    def logits(self, support: Tensor, targets: Tensor, query: Tensor) -> Tensor:
        points = unit(support.double())
        mean = points.mean(1, keepdim=True)
        points = points - mean  # So that the bias is the mean of the responses.
        gram, count = points @ points.mT, points.shape[1]
        identity = torch.eye(count, dtype=gram.dtype, device=gram.device)
        inverse, _ = torch.linalg.inv_ex(gram + 2 / self.c * identity)
        responses = converged_responses(inverse @ gram + 1 / count, targets.double())
        weights = responses @ inverse @ points
        bias = responses.mean(2, keepdim=True) - weights @ mean.mT
        return bias.to(query.dtype) + weights.to(query.dtype) @ unit(query).mT


def converged_responses(hat: Tensor, targets: Tensor) -> Tensor:
    """The (episodes, way, S) responses whose ridge fit is the solution.

    hat: (episodes, S, S), which maps responses to their fit.
    """
    fitted = ahead = torch.zeros_like(targets)
    run = torch.zeros_like(targets[:, :1, :1])
    for _ in range(MAX_STEPS):
        responses = ahead + 2 * (targets - ahead.softmax(1))
        last, fitted = fitted, responses @ hat
        if not ((step := fitted - ahead).abs() > TOLERANCE).any():
            break
        # Nesterov's momentum, which starts anew in an episode where it points uphill.
        run = (run + 1) * ((step * (fitted - last)).sum((1, 2), keepdim=True) > 0)
        ahead = fitted + run / (run + 3) * (fitted - last)
    return responses

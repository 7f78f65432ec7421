"""MetaOptNet's head (Lee et al., 2019): a Crammer-Singer SVM that gradients pass through."""

import math
from typing import Any

import torch
from pydantic import PositiveFloat
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional as F

from shotlab.errors import ShotlabError
from shotlab.heads.active_set import solve_by_guesses
from shotlab.heads.admm import solve_by_admm
from shotlab.heads.head import Head, Scorer, check_episodes
from shotlab.heads.interior_point import NewtonSystem, solve_dual

# Up to this norm, float32 rounds the features' products by a ten-thousandth of the ridge.
FLOAT32_NORM = 30
# An episode's size is its classes times the square of its support's images. Past the first of
# these it is solved by ADMM, and past the second it is refused.
LARGE, TOO_LARGE = 500_000, 10**9
MOST_IMAGES = 5000


def svm_logits(
    support: Tensor, labels: Tensor, query: Tensor, *, way: int, c: float = 0.1
) -> Tensor:
    """Fit an SVM to each episode's support, and score its queries.

    support: (episodes, S, D). labels: (episodes, S), in any order and balance.
    query: (episodes, Q, D). Returns unscaled (episodes, Q, way) logits, differentiable once in
    `support` and `query`. An episode whose support is not finite gets NaN.
    """
    check_episodes(support, labels, query, way)
    if not 0 < c < torch.inf:
        raise ValueError(f"c must be positive and finite; got {c}.")
    return fit_svm(support, labels, way, c)(query)


def fit_svm(support: Tensor, labels: Tensor, way: int, c: float = 0.1) -> Scorer:
    """`svm_logits` for any number of queries to come. It checks no value, so a GPU can go on."""
    images = support.shape[1]
    if (size := way * images**2) > TOO_LARGE or images > MOST_IMAGES:
        most = min(MOST_IMAGES, math.isqrt(TOO_LARGE // way))
        raise ShotlabError(
            f"With {way} classes the SVM takes at most {most} support images, and there are "
            f"{images}.\nUse fewer, or another head, such as ridge or prototypes."
        )
    with _exact(support):
        targets = F.one_hot(labels.long(), way).double()
        if size > LARGE and len(support) > 1:
            episodes = zip(support.split(1), targets.split(1), strict=True)
            weights = torch.cat([_Weights.apply(*episode, c) for episode in episodes])
        else:
            weights = _Weights.apply(support, targets, c)

    def score(query: Tensor) -> Tensor:
        with _exact(query):
            return (query.to(weights.dtype) @ weights.mT).to(query.dtype)

    return score


def _exact(x: Tensor) -> torch.autocast:
    return torch.autocast("cuda" if x.is_cuda else "cpu", enabled=False)


class _Weights(torch.autograd.Function):
    """(episodes, way, D) weights AᵀX, differentiated by the implicit function theorem."""

    @staticmethod
    def forward(ctx: Any, support: Tensor, targets: Tensor, c: float) -> Tensor:
        points = support
        modest = support.is_cpu and (torch.linalg.vector_norm(support, dim=2) < FLOAT32_NORM).all()
        if not (modest and support.dtype == torch.float32):
            points = support.double()
        hessian = (points @ points.mT).double()
        diagonal = hessian.diagonal(dim1=1, dim2=2)
        # Beside a squared norm past 1e11, rounding would leave too few digits of a ridge of 1.
        diagonal += (1e-11 * diagonal).clamp(min=1)
        if len(hessian) == 1 and targets.shape[2] * hessian.shape[1] ** 2 > LARGE:
            dual, ctx.system = solve_by_admm(hessian, targets, c)
        elif hessian.is_cpu and (solved := solve_by_guesses(hessian, targets, c)):
            dual, ctx.system = solved
        else:
            dual, barrier = solve_dual(hessian, targets, c)
            ctx.system = NewtonSystem(hessian, barrier) if ctx.needs_input_grad[0] else None
        dual = dual.to(points.dtype)
        weights, ctx.dtype = dual.mT @ points, support.dtype
        ctx.save_for_backward(points, dual, weights)
        return weights

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        """The Hessian's gradient has rank `way`, so it is never formed."""
        points, dual, weights = ctx.saved_tensors
        adjoint = ctx.system.solve((points @ gradient.mT).double())[0].to(points.dtype)
        right = torch.cat([gradient - adjoint.mT @ points, -weights], 1)
        return (torch.cat([dual, adjoint], 2) @ right).to(ctx.dtype), None, None


class SVM(Head):
    """MetaOptNet's multi-class SVM. `c` is the cost of a margin violation."""

    c: PositiveFloat = 0.1

    def fit(self, support: Tensor, labels: Tensor, way: int) -> Scorer:
        return fit_svm(support, labels, way, self.c)

    def logits(self, support: Tensor, targets: Tensor, query: Tensor) -> Tensor:
        return self.fit(support, targets.argmax(1), targets.shape[1])(query).mT

"""MetaOptNet's head (Lee et al., 2019): a Crammer-Singer SVM that gradients pass through."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional as F

from shotlab.heads.interior_point import NewtonSystem, solve_dual
from shotlab.heads.shapes import Scorer, check_episodes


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
    """`svm_logits` for any number of queries to come. It checks nothing, so it waits for no GPU."""
    points = support.double()
    gram = points @ points.mT
    # Beside a squared norm past 1e13, a ridge of 1 would be lost to rounding.
    ridge = (1e-13 * gram.detach().diagonal(dim1=1, dim2=2)).clamp(min=1)
    targets = F.one_hot(labels.long(), way).double()
    dual = _Dual.apply(gram + torch.diag_embed(ridge), targets, c)
    weights = points.mT @ dual
    return lambda query: (query.double() @ weights).to(query.dtype)


class _Dual(torch.autograd.Function):
    """The dual solution as a function of the Hessian, by the implicit function theorem."""

    @staticmethod
    def forward(ctx: Any, hessian: Tensor, targets: Tensor, c: float) -> Tensor:
        dual, barrier = solve_dual(hessian, targets, c)
        ctx.save_for_backward(hessian, dual, barrier)
        return dual

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        hessian, dual, barrier = ctx.saved_tensors
        adjoint, _ = NewtonSystem(hessian, barrier).solve(gradient)
        return -adjoint @ dual.mT, None, None

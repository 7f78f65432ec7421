"""The Crammer-Singer dual by guessing which bounds hold: a semismooth Newton method.

It usually ends at the exact solution after a few factorisations, where the interior-point method
needs a dozen. It is not sure to, so its answer is checked against the optimality conditions.
"""

import torch
from torch import Tensor

from shotlab.heads.interior_point import NewtonSystem

MAX_GUESSES, WARM_UP_STEPS = 12, 8
TOLERANCE = 1e-9
# Past this squared norm the dual is too small beside its bounds to be projected accurately.
MAX_DIAGONAL = 1e5
FIXED = 1e30


def solve_by_guesses(
    hessian: Tensor, targets: Tensor, c: float
) -> tuple[Tensor, NewtonSystem] | None:
    """A, and the system of its free entries, or None unless every episode was solved.

    hessian: (episodes, S, S). targets: (episodes, S, way), one-hot.
    """
    diagonal = hessian.diagonal(dim1=1, dim2=2)[..., None]
    if not (diagonal < MAX_DIAGONAL).all():
        return None
    bounds, dual = c * targets, torch.zeros_like(targets)
    safe = hessian.abs().sum(2, keepdim=True)
    for _ in range(WARM_UP_STEPS):  # Projected gradient steps, which cost no factorisation.
        dual = projected(dual + targets.baddbmm(hessian, dual, alpha=-1) / safe, bounds, c)

    system = None
    for _ in range(MAX_GUESSES):
        guess = projected(dual + targets.baddbmm(hessian, dual, alpha=-1) / diagonal, bounds, c)
        if system and ((guess - dual).abs() * diagonal < TOLERANCE).all():
            return dual, system
        system = NewtonSystem(hessian, FIXED * (guess == bounds).to(hessian.dtype), tame=True)
        dual = guess + system.solve(targets.baddbmm(hessian, guess, alpha=-1))[0]
    return None


def projected(points: Tensor, bounds: Tensor, c: float) -> Tensor:
    """The nearest rows that are within their bounds and sum to zero."""
    excess = (points - bounds).sort().values.cumsum(2)
    counts = torch.arange(1, points.shape[2] + 1, dtype=points.dtype, device=points.device)
    return torch.minimum(points - ((excess + c) / counts).amin(2, keepdim=True), bounds)

"""The Crammer-Singer dual of a large episode, by ADMM (Boyd et al., 2011).

The exact solvers factorise an (S, S) matrix for each class at every step. This one factorises one
in all, and its steps are products with it. Everything here is for one episode, in float64.
"""

import torch
from torch import Tensor

from shotlab.errors import ShotlabError
from shotlab.heads.active_set import projected

MAX_STEPS, CHECK_EVERY = 20_000, 20
# On the optimality conditions, in units of the margin.
TOLERANCE = 1e-6
RELAXATION = 1.8


class FreeSystem:
    """The Hessian on the dual's `free` entries, with rows that sum to zero."""

    def __init__(self, hessian: Tensor, free: Tensor) -> None:
        self.hessian, self.free = hessian, free.to(hessian.dtype)

    def solve(self, right: Tensor) -> tuple[Tensor]:
        """Conjugate gradients. `right` and the solution are (1, S, way)."""
        solution, residual = torch.zeros_like(right), self._allowed(right)
        direction, square = residual, residual.square().sum()
        enough = 1e-16 * square
        for _ in range(MAX_STEPS):
            if not square > enough:
                break
            image = self._allowed(self.hessian @ direction)
            length = square / (direction * image).sum()
            solution, residual = solution + length * direction, residual - length * image
            last, square = square, residual.square().sum()
            direction = residual + square / last * direction
        return (solution,)

    def _allowed(self, move: Tensor) -> Tensor:
        mean = (move * self.free).sum(2, keepdim=True) / self.free.sum(2, keepdim=True).clamp(min=1)
        return (move - mean) * self.free


def solve_by_admm(hessian: Tensor, targets: Tensor, c: float) -> tuple[Tensor, FreeSystem]:
    """The dual A, and the system of its free entries. hessian: (1, S, S). targets: (1, S, way)."""
    if not hessian.isfinite().all():
        return targets * torch.nan, FreeSystem(hessian, targets)
    bounds, diagonal = c * targets, hessian.diagonal(dim1=1, dim2=2)[..., None]
    root = diagonal.sqrt()
    values, vectors = torch.linalg.eigh(hessian / root / root.mT)
    vectors = vectors / root

    def inverse_at(penalty: float) -> Tensor:
        """The inverse of the Hessian plus `penalty` times its diagonal."""
        return vectors / (values[:, None] + penalty) @ vectors.mT

    dual, price = torch.zeros_like(targets), torch.zeros_like(targets)
    inverse = inverse_at(penalty := 1.0)
    for step in range(1, MAX_STEPS + 1):
        unbounded = inverse @ (targets + penalty * diagonal * (dual - price))
        point = dual.lerp(unbounded, RELAXATION) + price
        last, dual = dual, projected(point, bounds, c)
        price = point - dual
        if step % CHECK_EVERY:
            continue
        descended = projected(dual + (targets - hessian @ dual) / diagonal, bounds, c)
        # Rounding beside the bounds limits how well a tiny dual can be known.
        if ((descended - dual).abs() < TOLERANCE / diagonal + 1e-14 * c).all():
            return dual, FreeSystem(hessian, dual < bounds)
        # Keep the two residuals alike, each beside its own variable.
        primal = ((unbounded - dual) * root).norm() / (dual * root).norm()
        moved = ((dual - last) * root).norm() / (price * root).norm()
        factor = float((primal / moved).sqrt().nan_to_num(1).clamp(0.1, 10))
        if not 0.5 < factor < 2 and 1e-6 < penalty * factor < 1e6:
            inverse, price = inverse_at(penalty := penalty * factor), price / factor
    raise ShotlabError(
        f"The SVM found no solution for {targets.shape[2]} classes in {MAX_STEPS} steps.\n"
        "Scale the features to length 1, or use the head ridge."
    )

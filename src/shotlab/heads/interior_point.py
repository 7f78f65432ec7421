"""A primal-dual interior-point solver for the Crammer-Singer dual.

    minimise ½ tr(AᵀHA) - tr(YᵀA)   subject to   A ≤ cY,   each row of A sums to 0

A and Y are (S, way). Written densely the problem has S·way unknowns, but its Hessian is H ⊗ I
and its inequalities are bounds, so a Newton step needs only `way` + 1 factorisations of size S.
"""

import torch
from torch import Tensor

MAX_ITERATIONS = 100
# To ask whether all episodes are solved would wait for the GPU, so there it takes this many.
BLIND_ITERATIONS = 30
TOLERANCE = 1e-11
STEP_BACK = 0.995


class NewtonSystem:
    """Solves (H + diag(barrier[:, k])) X[:, k] + y = R[:, k] for each class k, with X·1 = 0.

    hessian: (episodes, S, S). barrier: (episodes, S, way). A `tame` Hessian inverts faster.
    """

    def __init__(self, hessian: Tensor, barrier: Tensor, *, tame: bool = False) -> None:
        matrices = hessian[:, None].repeat(1, barrier.shape[2], 1, 1)
        matrices.diagonal(dim1=2, dim2=3).add_(barrier.mT)
        self.inverses = _inverse(matrices, tame)
        self.schur_inverse = _inverse(self.inverses.sum(1), tame)

    def solve(self, right: Tensor) -> tuple[Tensor, Tensor]:
        """right: (episodes, S, way). Returns X of that shape, and y as (episodes, S, 1)."""
        free = self.inverses @ right.mT[..., None]
        y = self.schur_inverse @ free.sum(1)
        return (free - self.inverses @ y[:, None]).squeeze(3).mT, y


def solve_dual(hessian: Tensor, targets: Tensor, c: float) -> tuple[Tensor, Tensor]:
    """Mehrotra's predictor-corrector, from a feasible start.

    hessian: (episodes, S, S). targets: (episodes, S, way), one-hot. Returns A, and the barrier's
    curvature there, which is huge on the active bounds and tiny on the others.
    """
    way = targets.shape[2]
    # The size that a row of A can be expected to have. Tolerances are relative to it.
    scale = hessian.diagonal(dim1=1, dim2=2).reciprocal().clamp(max=c / 2)[..., None]
    dual = scale * (way * targets - 1) / (way - 1)
    slack = c * targets - dual
    price = scale / slack
    offset = torch.zeros_like(scale)
    # Share of the first residual that is left. A step of length t removes t of it.
    unsolved = torch.ones_like(scale[:, :1])

    for _ in range(MAX_ITERATIONS if hessian.is_cpu else BLIND_ITERATIONS):
        gap = _mean(slack * price / scale)
        # An episode stops on its own, so its answer does not depend on the rest of the batch.
        running = (gap > TOLERANCE) | (unsolved > TOLERANCE)
        if running.is_cpu and not running.any():
            break
        system = NewtonSystem(hessian, price / slack)
        descent = targets - hessian @ dual - offset

        move, _ = system.solve(descent)
        price_move = price * (move / slack - 1)
        length = _longest_step(slack, move, price, price_move).clamp(max=1)
        predicted = _mean((slack - length * move) * (price + length * price_move) / scale)
        centre = (scale * gap * (predicted / gap) ** 3 + move * price_move) / slack

        move, offset_move = system.solve(descent - centre)
        price_move = price * (move / slack - 1) + centre
        length = (STEP_BACK * _longest_step(slack, move, price, price_move)).clamp(max=1)
        dual, slack, price, offset, unsolved = (
            torch.where(running, value + length * change, value)
            for value, change in (
                (dual, move),
                (slack, -move),
                (price, price_move),
                (offset, offset_move),
                (unsolved, -unsolved),
            )
        )
    return dual, price / slack


def _longest_step(slack: Tensor, move: Tensor, price: Tensor, price_move: Tensor) -> Tensor:
    """How far each episode can go before a slack or a price reaches zero."""
    fastest = torch.maximum(move / slack, -price_move / price).amax((1, 2), keepdim=True)
    return fastest.clamp(min=1e-12).reciprocal()


def _inverse(matrices: Tensor, tame: bool) -> Tensor:
    """Invert positive definite matrices. NaN passes through, where `cholesky` would raise."""
    factor, _ = torch.linalg.cholesky_ex(matrices)
    identity = torch.eye(matrices.shape[-1], dtype=matrices.dtype, device=matrices.device)
    half = torch.linalg.solve_triangular(factor, identity, upper=False)
    return half.mT @ half if tame else torch.linalg.solve_triangular(factor.mT, half, upper=True)


def _mean(values: Tensor) -> Tensor:
    return values.mean((1, 2), keepdim=True)

"""Muon (Jordan et al., 2024) for weights that a batch norm follows.

torch's own takes only matrices, and works in bfloat16, which many CPUs emulate slowly.
"""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim import Optimizer

MOMENTUM = 0.85
# Of the published polynomial, which drives every singular value towards 1.
COEFFICIENTS = (3.4445, -4.7750, 2.0315)
ITERATIONS = 4


class Muon(Optimizer):
    """Each weight is held at the norm of an orthogonal one, so `lr` is its relative change."""

    def __init__(self, weights: Iterable[Tensor], lr: float) -> None:
        super().__init__(weights, {"lr": lr})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                velocity = self.state[weight].setdefault("velocity", torch.zeros_like(weight))
                velocity.mul_(MOMENTUM).add_(weight.grad)
                ahead = weight.grad.add(velocity, alpha=MOMENTUM).flatten(1)
                weight.mul_(min(ahead.shape) ** 0.5 / weight.norm())
                weight.sub_(orthogonalised(ahead).view(weight.shape), alpha=group["lr"])


def orthogonalised(matrix: Tensor) -> Tensor:
    """Roughly U·Vᵀ of the matrix's SVD, by Newton–Schulz steps.

    The steps act on the Gram matrix, since a convolution has nine times as many columns as rows.
    """
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    gram = matrix @ matrix.T
    (a, b, c), eye = COEFFICIENTS, torch.eye(len(gram), dtype=gram.dtype, device=gram.device)
    product = factor = a * eye + b * gram + c * gram @ gram
    for _ in range(ITERATIONS - 1):
        gram = factor @ gram @ factor
        factor = a * eye + b * gram + c * gram @ gram
        product = factor @ product
    return product @ matrix

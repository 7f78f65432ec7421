"""Convolution of small maps by Toom-Cook's algorithm, of which Winograd's is a case.

A map and a kernel are polynomials. Their product is taken at a few points, one matrix product
for each, and interpolated. On a 4×4 map a 5×5 kernel then needs 49 products and a 3×3 one 36,
where the direct way has 400 and 144, much of them with padding.
"""

from functools import cache
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

# More points lose digits, and with fewer channels the transforms cost more than they save.
MAX_SIDE, MIN_CHANNELS = 4, 32


def pays(x: Tensor) -> bool:
    """x: (..., channels, height, width). bfloat16 has too few digits to interpolate."""
    if torch.compiler.is_compiling():  # An export should hold plain convolutions.
        return False
    channels, height, width = x.shape[-3:]
    exact = x.dtype != torch.bfloat16 and not torch.is_autocast_enabled("cpu")
    return x.is_cpu and exact and height == width <= MAX_SIDE and channels >= MIN_CHANNELS


class ToomCook:
    """The three transforms for one side of map and size of kernel, padded to keep that side."""

    def __init__(self, side: int, size: int, dtype: torch.dtype) -> None:
        self.side, reach = side, size // 2
        if size < side:  # Multiply out in full, and keep the middle.
            count = side + size - 1
            kernel = _powers(count, size)[:, ::-1]
            output = np.linalg.inv(_powers(count, count))[reach : reach + side]
        else:  # The transposed algorithm, which takes any Toeplitz matrix.
            count = 2 * side - 1
            diagonals = np.eye(count, size, reach - side + 1)
            kernel = np.linalg.inv(_powers(count, count)).T @ diagonals
            output = _powers(count, side).T[::-1]
        self.of_map, self.of_kernel, self.to_map = (
            torch.tensor(np.kron(matrix, matrix).round(12), dtype=dtype)
            for matrix in (_powers(count, side), kernel, output)
        )

    @classmethod
    @cache
    def of(cls, side: int, size: int, dtype: torch.dtype) -> Self:
        with torch.inference_mode(False):
            return cls(side, size, dtype)

    def maps(self, x: Tensor) -> Tensor:
        """(images, channels, side, side) to (images, points, channels)."""
        return _each(self.of_map, x.flatten(2).mT)

    def kernel(self, weight: Tensor) -> Tensor:
        """(outputs, inputs, size, size) to (outputs, points, inputs)."""
        return _each(self.of_kernel, weight.flatten(2).mT)

    def convolve(self, maps: Tensor, kernel: Tensor) -> Tensor:
        """Transformed maps and kernel to (images, outputs, side, side), with channels last."""
        products = _Products.apply(maps.transpose(0, 1), kernel.transpose(0, 1))
        return _each(self.to_map, products.transpose(0, 1)).mT.unflatten(2, (self.side, self.side))


class _Products(torch.autograd.Function):
    """`maps @ kernel.mT`. Autograd would lay the kernel's gradient out so that it needs a copy."""

    @staticmethod
    def forward(ctx: Any, maps: Tensor, kernel: Tensor) -> Tensor:
        ctx.save_for_backward(maps, kernel)
        return torch.bmm(maps, kernel.mT)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None]:
        (maps, kernel), (for_maps, for_kernel) = ctx.saved_tensors, ctx.needs_input_grad
        return (
            torch.bmm(gradient, kernel) if for_maps else None,
            torch.bmm(gradient.mT, maps) if for_kernel else None,
        )


def _powers(points: int, terms: int) -> np.ndarray:
    """A Vandermonde matrix in homogeneous form, with its points spread round a half circle."""
    angles, powers = np.pi * np.arange(points)[:, None] / points, np.arange(terms)
    return np.sin(angles) ** powers * np.cos(angles) ** powers[::-1]


def _each(matrix: Tensor, batch: Tensor) -> Tensor:
    return torch.bmm(matrix.expand(len(batch), -1, -1), batch)

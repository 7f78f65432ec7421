"""Convolutions of 4×4 maps by Toom-Cook's method, with the whole map as one tile.

A map and a kernel are each transformed to values at a few points. There a convolution is one matrix
product over the channels for each point: 49 for a 5×5 kernel and 36 for a 3×3 one, where sliding
the kernel takes 400 and 144.
"""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

SIDE = 4
# With fewer images the kernel's transform costs more than it saves, with fewer channels the maps'.
LEAST_IMAGES, LEAST_CHANNELS = 10, 16
# For each size of kernel, along one axis. They are spread so as to lose few digits.
POINTS = {3: (0, 2 / 3, -2 / 3, 3 / 2, -3 / 2, np.inf), 5: (0, 3 / 5, -3 / 5, 4 / 3, -4 / 3, 4, -4)}


def _powers(size: int, count: int) -> np.ndarray:
    """(points, count): evaluates a polynomial at each point, up to a factor."""
    angles, exponents = np.arctan(POINTS[size])[:, None], np.arange(count)
    return np.sin(angles) ** exponents * np.cos(angles) ** exponents[::-1]


def _third_factor(product: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Solve product[i, j, k] = Σp first[p, i] · second[p, j] · third[p, k]."""
    pairs = np.einsum("pi,pj->ijp", first, second).reshape(-1, len(first))
    return np.linalg.pinv(pairs) @ product.reshape(len(pairs), -1)


@cache
def _matrices(size: int) -> tuple[np.ndarray, ...]:
    """(points, positions) for a map, (points, taps) for a kernel, and (positions, points) back.

    Two of them evaluate polynomials, and the third interpolates the longest: the product of map
    and kernel or, with a point fewer for a kernel that is wider than the map, the kernel itself.
    """
    source, tap, target = np.ogrid[:SIDE, :size, :SIDE]
    convolution, of_map = source == target + tap - size // 2, _powers(size, SIDE)
    if size < SIDE:
        of_kernel = _powers(size, size)[:, ::-1]
        back = _third_factor(convolution, of_map, of_kernel)
    else:
        back = of_map[:, ::-1]
        of_kernel = _third_factor(convolution.swapaxes(1, 2), of_map, back)
    # What is left of a zero would become a subnormal number, which some processors are slow at.
    exact = (np.where(abs(one) < 1e-12, 0, one) for one in (of_map, of_kernel, back.T))
    return tuple(np.kron(matrix, matrix) for matrix in exact)


def _times(matrix: np.ndarray, batch: Tensor) -> Tensor:
    return torch.from_numpy(matrix).to(batch.dtype).expand(len(batch), -1, -1).bmm(batch)


def transformed(kernel: Tensor) -> Tensor:
    """(outputs, inputs, size, size) to (points, outputs, inputs)."""
    return _times(_matrices(kernel.shape[-1])[1], kernel.flatten(2).mT).transpose(0, 1)


class _Products(torch.autograd.Function):
    """`maps @ kernel.mT`. Autograd would transpose the kernel's gradient, which costs a copy."""

    generate_vmap_rule = True

    @staticmethod
    def forward(maps: Tensor, kernel: Tensor) -> Tensor:
        return maps.bmm(kernel.mT)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, Tensor], output: Tensor) -> None:
        maps, kernel = inputs
        ctx.save_for_backward(maps, kernel if maps.requires_grad else None)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor]:
        maps, kernel = ctx.saved_tensors
        return None if kernel is None else gradient.bmm(kernel), gradient.mT.bmm(maps)


class SmallMaps:
    """(images, channels, 4, 4) maps, which are transformed once for all kernels of a size."""

    def __init__(self, x: Tensor) -> None:
        self.x = x
        self.at_points: dict[int, Tensor] = {}

    @staticmethod
    def suit(x: Tensor) -> bool:
        """bfloat16 has too few digits for the transforms, and a compiler picks its own method."""
        return (
            x.is_cpu
            and not (torch.compiler.is_compiling() or torch.jit.is_tracing())
            and not torch.is_autocast_enabled("cpu")
            and x.dtype in (torch.float32, torch.float64)
            and x.shape[-2:] == (SIDE, SIDE)
            and x.shape[1] >= LEAST_CHANNELS
        )

    def through(self, conv: nn.Conv2d) -> Tensor:
        """`conv(x)`, for one without a bias that keeps the size of the maps."""
        size = conv.kernel_size[0]
        if size == 1:
            return (self.x.movedim(1, -1) @ conv.weight.flatten(1).T).movedim(-1, 1)
        if len(self.x) < LEAST_IMAGES:
            return conv(self.x)
        return self.convolved(transformed(conv.weight), size)

    def convolved(self, kernel: Tensor, size: int) -> Tensor:
        """The convolution, padded with zeros, with a `transformed` kernel of that size."""
        of_map, _, back = _matrices(size)
        if size not in self.at_points:
            self.at_points[size] = _times(of_map, self.x.flatten(2).mT).transpose(0, 1)
        maps = self.at_points[size]
        products = _Products.apply(maps, kernel) if kernel.requires_grad else maps.bmm(kernel.mT)
        return _times(back, products.transpose(0, 1)).unflatten(1, (SIDE, SIDE)).movedim(-1, 1)

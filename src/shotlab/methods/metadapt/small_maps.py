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
DTYPES = {torch.float32: np.float32, torch.float64: np.float64}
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


def along_an_axis(size: int) -> list[np.ndarray]:
    """(points, positions) for a map, (points, taps) for a kernel, and (points, positions) back.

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
    return [np.where(abs(one) < 1e-12, 0, one) for one in (of_map, of_kernel, back)]


@cache
def _matrices(size: int, dtype: torch.dtype) -> tuple[np.ndarray, ...]:
    """Those of `along_an_axis` for both axes at once, with the last as (positions, points)."""
    of_map, of_kernel, back = along_an_axis(size)
    return tuple(np.kron(one, one).astype(DTYPES[dtype]) for one in (of_map, of_kernel, back.T))


def _times(matrix: np.ndarray, batch: Tensor) -> Tensor:
    return torch.from_numpy(matrix).expand(batch.shape[0], -1, -1).bmm(batch)


def transformed(kernel: Tensor) -> Tensor:
    """(outputs, inputs, size, size) to (points, outputs, inputs)."""
    of_kernel = _matrices(kernel.shape[-1], kernel.dtype)[1]
    return _times(of_kernel, kernel.flatten(2).mT).transpose(0, 1)


def _convolved(maps: Tensor, kernel: Tensor, size: int) -> Tensor:
    """From both at the points to (images, outputs, 4, 4)."""
    output = _times(_matrices(size, maps.dtype)[2], maps.bmm(kernel.mT).transpose(0, 1))
    return output.unflatten(1, (SIDE, SIDE)).movedim(-1, 1)


class _Convolution(torch.autograd.Function):
    """Of maps at the points with a plain kernel. It also returns the transformed kernel.

    Autograd would record a dozen small steps, and copy the kernel's gradient to transpose it.
    """

    generate_vmap_rule = True

    @staticmethod
    def forward(maps: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
        kernel = transformed(weight)
        return _convolved(maps, kernel, weight.shape[-1]), kernel

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, Tensor], output: tuple[Tensor, ...]) -> None:
        ctx.mark_non_differentiable(output[1])
        ctx.set_materialize_grads(False)
        ctx.save_for_forward(*inputs, None)
        ctx.save_for_backward(*inputs, output[1] if inputs[0].requires_grad else None)

    @staticmethod
    def jvp(ctx: Any, of_maps: Tensor | None, of_weight: Tensor | None) -> tuple[Any, None]:
        maps, weight, _ = ctx.saved_tensors
        by_maps = 0 if of_maps is None else _Convolution.forward(of_maps, weight)[0]
        by_weight = 0 if of_weight is None else _Convolution.forward(maps, of_weight)[0]
        return by_maps + by_weight, None

    @staticmethod
    def backward(ctx: Any, gradient: Tensor | None, _: None) -> tuple[Tensor | None, ...]:
        if gradient is None:
            return None, None
        (maps, weight, kernel), of_maps, of_weight = ctx.saved_tensors, None, None
        of_kernel, back = _matrices(weight.shape[-1], weight.dtype)[1:]
        gradient = _times(back.T, gradient.flatten(2).mT).transpose(0, 1)
        if ctx.needs_input_grad[0]:
            # A second derivative must reach the weight through the kernel.
            anew = kernel is None or torch.is_grad_enabled()
            of_maps = gradient.bmm(transformed(weight) if anew else kernel)
        if ctx.needs_input_grad[1]:
            of_weight = _times(of_kernel.T, gradient.mT.bmm(maps).transpose(0, 1))
            of_weight = of_weight.mT.view(weight.shape)
        return of_maps, of_weight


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
            and x.dtype in DTYPES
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
        return _Convolution.apply(self._at_points(size), conv.weight)[0]

    def convolved(self, kernel: Tensor, size: int) -> Tensor:
        """The convolution, padded with zeros, with a `transformed` kernel of that size."""
        return _convolved(self._at_points(size), kernel, size)

    def _at_points(self, size: int) -> Tensor:
        if size not in self.at_points:
            of_map = _matrices(size, self.x.dtype)[0]
            self.at_points[size] = _times(of_map, self.x.flatten(2).mT).transpose(0, 1)
        return self.at_points[size]

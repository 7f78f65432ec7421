"""An edge's convolutions and batch norms in C++, for float32 maps of 4×4 on the CPU."""

import ctypes
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from shotlab.methods.metadapt.small_maps import along_an_axis
from shotlab.models.native.compiled_layer import MULTIPLE, check_widths
from shotlab.models.native.library import library, shared_out

SOURCE = Path(__file__).with_suffix(".cpp")
ARRAYS = (
    "x z y dy dx kernel dkernel gain bias dgain dbias mean inverse running_mean running_variance "
    "of_map of_result of_kernel"
)


class Operation(ctypes.Structure):
    """Laid out as the struct in compiled_operation.cpp."""

    _fields_ = [
        *((name, ctypes.c_void_p) for name in ARRAYS.split()),
        *((name, ctypes.c_int) for name in ("pixels", "inputs", "outputs", "size", "training")),
        *((name, ctypes.c_float) for name in ("share", "slope", "momentum", "eps")),
    ]

    def point_to(self, **arrays: Tensor | None) -> None:
        for name, array in arrays.items():
            setattr(self, name, None if array is None else array.data_ptr())

    def run(self, function: str, channels: int, dz: Tensor | None = None) -> None:
        """Call a C++ function on each thread's share of the channels."""
        panel = MULTIPLE << (not self.inputs % (2 * MULTIPLE) and not self.outputs % (2 * MULTIPLE))
        compiled = getattr(library(SOURCE, panel), function)
        address = ctypes.c_void_p(None if dz is None else dz.data_ptr())

        def part(first: int, end: int) -> int:
            return compiled(ctypes.byref(self), first * panel, end * panel, address)

        if any(shared_out(channels // panel, part)):
            raise MemoryError


@cache
def _matrices(size: int) -> dict[str, Tensor]:
    matrices = along_an_axis(size) if size > 1 else [np.ones(1)] * 3
    return {
        name: torch.from_numpy(np.ascontiguousarray(matrix, np.float32))
        for name, matrix in zip(("of_map", "of_kernel", "of_result"), matrices, strict=True)
    }


def compiled_operation(
    x: Tensor, kernel: Tensor | None, norm: nn.BatchNorm2d, share: Tensor | None, slope: float = 1
) -> Tensor:
    """`share` times the leaky ReLU of the `norm` of x, which is first convolved with any `kernel`.

    x: (images, channels, 4, 4). All numbers of channels are multiples of `MULTIPLE`.
    """
    check_widths([x.shape[1], norm.num_features])
    if norm.training and norm.num_batches_tracked is not None:
        norm.num_batches_tracked.add_(1)
    return _Operation.apply(x, kernel, norm.weight, norm.bias, share, norm, slope)


def _channels_last(maps: Tensor) -> Tensor:
    return maps.contiguous(memory_format=torch.channels_last)


class _Operation(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, kernel: Any, gain: Tensor, bias: Tensor, *more: Any) -> Tensor:
        (share, norm, slope), (images, inputs, *sides) = more, x.shape
        x, kernel = _channels_last(x), None if kernel is None else _channels_last(kernel)
        one = Operation(pixels=x.numel() // inputs, inputs=inputs, outputs=len(gain))
        one.size = 0 if kernel is None else kernel.shape[-1]
        one.share, one.slope = 1 if share is None else share, slope
        one.training, one.momentum, one.eps = norm.training, norm.momentum, norm.eps
        y = torch.empty(images, len(gain), *sides, memory_format=torch.channels_last)
        z = torch.empty_like(y) if one.size else x
        mean, inverse = torch.empty_like(gain), torch.empty_like(gain)
        one.point_to(x=x, z=z, y=y, kernel=kernel, gain=gain, bias=bias, mean=mean, inverse=inverse)
        one.point_to(running_mean=norm.running_mean, running_variance=norm.running_var)
        one.point_to(**_matrices(one.size))
        one.run("forward", one.outputs)
        ctx.operation = one
        ctx.save_for_backward(x, z, kernel, gain, bias, mean, inverse)
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():  # `once_differentiable` would pass a constant dy in silence.
            raise RuntimeError("A compiled operation has no second derivative.")
        (x, z, kernel, gain, bias, *_), one = ctx.saved_tensors, ctx.operation
        of_x, of_kernel, of_gain, of_bias, of_share, *_ = ctx.needs_input_grad
        dy, dgain, dbias = _channels_last(dy), torch.empty_like(gain), torch.empty_like(bias)
        dz = dx = torch.empty_like(z) if of_x or of_kernel else None
        one.point_to(dy=dy, dgain=dgain, dbias=dbias)
        one.run("through_norm", one.outputs, dz)
        dkernel = torch.empty_like(kernel) if of_kernel else None
        if one.size and dz is not None:
            dx = torch.empty_like(x) if of_x else None
            one.point_to(dx=dx, dkernel=dkernel)
            one.run("through_convolution", one.inputs, dz)
        # A leaky ReLU's value is its input times its slope, so this holds through it.
        dshare = dgain @ gain + dbias @ bias if of_share else None
        of_norm = (dgain * one.share, dbias * one.share) if of_gain or of_bias else (None, None)
        return dx, dkernel, *of_norm, dshare, None, None

"""A 3×3 `ConvNorm` in C++, by Winograd's method, which needs a quarter of the products."""

import ctypes
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional as F

from shotlab.models.native.library import library, shared_out
from shotlab.models.resnet12 import SLOPE, ConvNorm, ResidualBlock, activate_and_pool

# Of a layer's channels. AVX-512 is used only where they are a multiple of twice this.
MULTIPLE = 16
ARRAYS = "x z winners y dy dx kernel scale shift mean tilt offset"
SIZES = "side inputs pitch outputs pooled shortcut"


class Layer(ctypes.Structure):
    """The arrays and sizes of one layer, laid out as the struct in compiled_layer.cpp."""

    _fields_ = [
        *((name, ctypes.c_void_p) for name in ARRAYS.split()),
        *((name, ctypes.c_int) for name in SIZES.split()),
        ("slope", ctypes.c_float),
    ]

    def run(self, function: str, shape: tuple[int, ...], dtype: Any, **arrays: Tensor) -> Tensor:
        """Call a C++ function on each thread's images, and sum the results. `arrays` needs z."""
        for name, array in arrays.items():
            setattr(self, name, array.data_ptr())

        compiled = getattr(self.library(), function)

        def part(first: int, end: int) -> Tensor:
            result = torch.zeros(shape, dtype=dtype)
            address = ctypes.c_void_p(result.data_ptr())
            if compiled(ctypes.byref(self), first, end, address):
                raise MemoryError
            return result

        first, *others = shared_out(len(arrays["z"]), part)
        return sum(others, first)

    def library(self) -> ctypes.CDLL:
        wide = not self.outputs % (2 * MULTIPLE) and self.inputs % (2 * MULTIPLE) != MULTIPLE
        return library(Path(__file__).with_suffix(".cpp"), MULTIPLE << wide)


def check_widths(widths: Sequence[int]) -> None:
    if any(width % MULTIPLE for width in widths):
        raise ValueError(f"compiled needs widths that are multiples of {MULTIPLE}")


def compiled_layer(
    module: ConvNorm, x: Tensor, *, pooled: bool = False, shortcut: bool = False
) -> Tensor:
    """Apply `module` to float32 maps on the CPU. `pooled` puts a 2×2 max pool before the norm.

    The output channels, and the inputs if they need a gradient, are a multiple of `MULTIPLE`.
    """
    weights = module.conv.weight, module.norm.weight, module.norm.bias
    y = _Layer.apply(x.permute(0, 2, 3, 1), *weights, module, pooled, shortcut)
    return y.permute(0, 3, 1, 2)


def compiled_block(block: ResidualBlock, x: Tensor) -> Tensor:
    """What `block(x)` gives, for float32 maps on the CPU."""
    y = x
    for layer in (block.first, block.second, block.third):
        y = compiled_layer(layer, y)
    return block.drop(activate_and_pool(y + block.shortcut(x)))


class _Layer(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, kernel: Tensor, gain: Tensor, bias: Tensor, *more: Any) -> Any:
        (module, pooled, shortcut), (count, side, _, inputs) = more, x.shape
        layer, norm = Layer(side=side, inputs=inputs, outputs=len(kernel)), module.norm
        missing = -inputs % layer.library().lanes()
        x = (F.pad(x, [0, missing]) if missing else x).contiguous()
        z = x.new_empty(count, side >> pooled, side >> pooled, len(kernel))
        y, winners = torch.empty_like(z), z.new_empty(z.shape if pooled else 0)
        layer.pitch, layer.pooled, layer.shortcut = x.shape[3], pooled, shortcut
        layer.slope = SLOPE if module.activate else 1
        laid_out = kernel.permute(2, 3, 1, 0).contiguous()
        sums = layer.run(
            "convolve", (2, len(kernel)), torch.float64, x=x, z=z, winners=winners, kernel=laid_out
        )
        mean, variance = _statistics(norm, sums, z[..., 0].numel())
        inverse = (variance + norm.eps).rsqrt()
        scale, shift = gain * inverse, bias - mean * gain * inverse
        layer.run("activate", (0,), None, z=z, y=y, scale=scale, shift=shift)
        ctx.layer, ctx.training = layer, norm.training
        ctx.save_for_backward(x, z, winners, kernel, mean, inverse, scale, shift)
        return y

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        x, z, winners, kernel, mean, inverse, scale, shift = ctx.saved_tensors
        layer, dy = ctx.layer, dy.contiguous()
        known = {"x": x, "z": z, "winners": winners, "dy": dy, "scale": scale, "shift": shift}
        sums = layer.run("tally", (2, len(kernel)), torch.float64, mean=mean, **known).float()
        of_bias, of_gain, share = sums[0], sums[1] * inverse, ctx.training / z[..., 0].numel()
        tilt = -share * scale * inverse * of_gain
        known |= {"tilt": tilt, "offset": -share * scale * of_bias - tilt * mean}
        if ctx.needs_input_grad[0]:
            known |= {"dx": torch.empty_like(x), "kernel": kernel.permute(2, 3, 0, 1).contiguous()}
        of_kernel = layer.run("send_back", (3, 3, layer.inputs, layer.outputs), x.dtype, **known)
        of_kernel = torch.empty_like(kernel).copy_(of_kernel.permute(3, 2, 0, 1))
        return known.get("dx"), of_kernel, of_gain, of_bias, None, None, None


def _statistics(norm: Any, sums: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The mean and variance that the batch norm would use. Its running ones move as they would."""
    if not norm.training:
        return norm.running_mean, norm.running_var
    mean = sums[0] / count
    mean, variance = mean.float(), (sums[1] / count - mean**2).clamp(min=0).float()
    norm.running_mean.lerp_(mean, norm.momentum)
    norm.running_var.lerp_(variance * count / (count - 1), norm.momentum)
    norm.num_batches_tracked += 1
    return mean, variance

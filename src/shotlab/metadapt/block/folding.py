"""An edge's convolutions while their weights are fixed, prepared once for any α."""

from collections.abc import Mapping
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from shotlab.backbones.resnet12 import SLOPE, ConvNorm
from shotlab.metadapt.block.toom_cook import ToomCook


class Folded:
    """Each batch norm goes into its kernel. Those with no activation then add up to one."""

    @torch.no_grad()
    def __init__(self, operations: nn.ModuleDict, side: int, dtype: torch.dtype) -> None:
        layers = {name: op for name, op in operations.items() if isinstance(op, ConvNorm)}
        self.linear = [name for name, layer in layers.items() if not layer.activate]
        size = max([3, *(layers[name].size for name in self.linear)])
        self.transforms, self.activated = ToomCook.of(side, size, dtype), {}
        kernels, shifts = [], []
        for name, layer in layers.items():
            weight, shift = _with_norm(layer)
            if layer.activate:
                own = ToomCook.of(side, layer.size, dtype)
                self.activated[name] = own, _by_point(own.kernel(weight)), shift
            else:
                padded = F.pad(weight, [(size - layer.size) // 2] * 4)
                kernels.append(_by_point(self.transforms.kernel(padded)))
                shifts.append(shift)
        if self.linear:
            self.kernels, self.shifts = torch.stack(kernels), torch.stack(shifts)

    def mix(self, x: Tensor, shares: Mapping[str, Tensor]) -> Tensor:
        """x: (episodes, images, channels, side, side). Each share is (episodes or 1,)."""
        images, mixed = x.flatten(0, 1), x.new_zeros(())
        used = {self.transforms, *(own for own, _, _ in self.activated.values())}
        maps = {transforms: transforms.maps(images) for transforms in used}
        if self.linear:
            weights = torch.stack([shares[name] for name in self.linear], 1)
            parts = zip(maps[self.transforms].chunk(len(weights)), weights, strict=True)
            outputs = [_convolve(self.transforms, part, *self._summed(row)) for part, row in parts]
            mixed = (torch.cat(outputs) if outputs[1:] else outputs[0]).unflatten(0, x.shape[:2])
        for name, (own, kernel, shift) in self.activated.items():
            output = F.leaky_relu_(_convolve(own, maps[own], kernel, shift), SLOPE)
            share = shares[name].view(-1, 1, 1, 1, 1)
            mixed = mixed.addcmul(share, output.unflatten(0, x.shape[:2]))
        return mixed

    def _summed(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        kernel = weights[0] * self.kernels[0]
        for weight, other in zip(weights[1:], self.kernels[1:], strict=True):
            kernel = kernel.addcmul_(weight, other)
        return kernel, weights @ self.shifts


_prepared: WeakKeyDictionary[nn.ModuleDict, tuple[object, Folded]] = WeakKeyDictionary()


def folded(operations: nn.ModuleDict, x: Tensor) -> Folded:
    """Prepared again whenever a weight or a statistic has been changed or replaced."""
    tensors = [*operations.parameters(), *operations.buffers()]
    state = x.shape[-1], x.dtype, [(tensor.data_ptr(), tensor._version) for tensor in tensors]
    if operations not in _prepared or _prepared[operations][0] != state:
        _prepared[operations] = state, Folded(operations, x.shape[-1], x.dtype)
    return _prepared[operations][1]


def _with_norm(layer: ConvNorm) -> tuple[Tensor, Tensor]:
    """The kernel and the shift that do what the convolution and its batch norm do."""
    norm = layer.norm
    assert norm.running_mean is not None
    assert norm.running_var is not None
    gain = norm.weight * (norm.running_var + norm.eps).rsqrt()
    return layer.conv.weight * gain.view(-1, 1, 1, 1), norm.bias - gain * norm.running_mean


def _by_point(kernel: Tensor) -> Tensor:
    """Stored as (points, inputs, outputs), which multiplies fastest."""
    return kernel.permute(1, 2, 0).contiguous()


def _convolve(transforms: ToomCook, maps: Tensor, kernel: Tensor, shift: Tensor) -> Tensor:
    return transforms.convolve(maps, kernel.permute(2, 0, 1)).add_(shift.view(-1, 1, 1))

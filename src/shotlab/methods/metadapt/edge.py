"""An edge of the graph, and Table 1's operations, which it mixes.

Each operation can multiply its output by a `gain` that is not negative.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from shotlab.methods.metadapt.compiled_operation import compiled_operation
from shotlab.methods.metadapt.small_maps import SmallMaps
from shotlab.models.resnet12 import SLOPE, ConvNorm, normalised


class Skip(nn.Module):
    """The identity, with `extra` channels of zeros where the edge widens."""

    def __init__(self, extra: int) -> None:
        super().__init__()
        self.extra = extra

    def forward(self, x: Tensor, gain: Tensor | None = None) -> Tensor:
        x = x if gain is None else x * gain.to(x.dtype)
        return F.pad(x, [0, 0, 0, 0, 0, self.extra]) if self.extra else x


class MeanPool(nn.Module):
    """A 3×3 mean. On CUDA, channels last can give a wrong gradient (pytorch/pytorch#188344)."""

    def forward(self, x: Tensor) -> Tensor:
        return F.avg_pool2d(x.contiguous() if x.is_cuda else x, 3, 1, 1, count_include_pad=False)


class PoolNorm(nn.Sequential):
    def forward(self, x: Tensor, gain: Tensor | None = None) -> Tensor:
        return self.finish(self[0](x), gain)

    def finish(self, x: Tensor, gain: Tensor | None) -> Tensor:
        """What follows the pooling."""
        _, norm, widen = self
        assert isinstance(norm, nn.BatchNorm2d)
        return widen(normalised(norm, x, gain))


class Noise(nn.Module):
    """Standard normal noise, whatever the input: as large as a batch norm's output."""

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.outputs = outputs

    def forward(self, x: Tensor, gain: Tensor | None = None) -> Tensor:
        noise = x.new_empty(len(x), *x.shape[2:], self.outputs).normal_().movedim(-1, 1)
        return noise if gain is None else noise * gain.to(x.dtype)


def operation(name: str, inputs: int, outputs: int) -> nn.Module:
    """Any operation but `zero`, which needs no module."""
    if name.startswith("conv"):
        return ConvNorm(inputs, outputs, int(name[4]), activate=name.endswith("+"))
    if name == "noise":
        return Noise(outputs)
    if name == "skip":
        return Skip(outputs - inputs)
    pool = nn.MaxPool2d(3, 1, 1) if name == "max3" else MeanPool()
    return PoolNorm(pool, nn.BatchNorm2d(inputs), Skip(outputs - inputs))


class Node:
    """(episodes, images, channels, height, width) maps, and the work that their edges share.

    With `compiled`, small float32 maps meet their convolutions and batch norms in C++.
    """

    def __init__(self, x: Tensor, *, compiled: bool = False) -> None:
        self.images = x.flatten(0, 1)
        self.small = SmallMaps(self.images) if SmallMaps.suit(self.images) else None
        self.compiled = compiled and bool(self.small) and x.dtype == torch.float32
        self.pools: dict[type, Tensor] = {}

    def pooled(self, layer: PoolNorm) -> Tensor:
        pool = layer[0]
        if type(pool) not in self.pools:
            self.pools[type(pool)] = pool(self.images)
        return self.pools[type(pool)]

    def through(self, layer: nn.Module, gain: Tensor | None) -> Tensor:
        """What `layer(images, gain)` gives, using the work that the edges share."""
        if isinstance(layer, PoolNorm) and self.compiled:
            _, norm, widen = layer
            assert isinstance(norm, nn.BatchNorm2d)
            return widen(compiled_operation(self.pooled(layer), None, norm, gain))
        if isinstance(layer, ConvNorm) and self.compiled:
            slope = SLOPE if layer.activate else 1
            return compiled_operation(self.images, layer.conv.weight, layer.norm, gain, slope)
        if isinstance(layer, PoolNorm):
            return layer.finish(self.pooled(layer), gain)
        if isinstance(layer, ConvNorm) and self.small:
            return layer.finish(self.small.through(layer.conv), gain)
        return layer(self.images, gain)


class Edge(nn.Module):
    def __init__(self, names: Sequence[str], inputs: int, outputs: int) -> None:
        super().__init__()
        self.names, self.inputs, self.outputs = list(names), inputs, outputs
        self.operations = nn.ModuleDict(
            {name: operation(name, inputs, outputs) for name in names if name != "zero"}
        )

    def forward(
        self, x: Tensor, weights: Tensor, *, sparse: bool = False, node: Node | None = None
    ) -> Tensor:
        """Mix the edge's operations (Eq. 1).

        x: (episodes, images, channels, height, width). weights: (episodes or 1, operations).
        With `sparse`, operations that no episode uses are not computed. `node` is that of `x`.
        """
        mixed, node, episodes = x.new_zeros(()), node or Node(x), x.shape[:2]
        # A share that all episodes have goes into the batch norm, which saves a pass.
        shared = len(weights) == 1
        for name, share in zip(self.names, weights[0] if shared else weights.T, strict=True):
            if name == "zero" or (sparse and not share.any()):
                continue
            output = node.through(self.operations[name], share if shared else None)
            if not shared:
                share = share.to(output.dtype).view(-1, 1, 1, 1, 1)
                mixed = mixed.addcmul(share, output.unflatten(0, episodes))
            elif mixed.ndim and mixed.dtype == output.dtype:
                mixed.add_(output)
            else:
                mixed = mixed + output
        mixed = mixed.unflatten(0, episodes) if mixed.ndim == 4 else mixed
        return mixed.expand(*episodes, self.outputs, *x.shape[3:])

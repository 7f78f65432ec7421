"""A trained block that only scores, and so can prepare its kernels once and merge them."""

import copy
from functools import cached_property
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from shotlab.methods.metadapt.block import AdaptiveBlock
from shotlab.methods.metadapt.edge import Edge, Node, PoolNorm, Skip
from shotlab.methods.metadapt.small_maps import SIDE, SmallMaps, transformed
from shotlab.models.resnet12 import SLOPE, ConvNorm

M = TypeVar("M", bound=nn.Module)


def affine(norm: nn.Module) -> tuple[Tensor, Tensor]:
    """The (channels, 1, 1) scale and shift that a batch norm is in evaluation mode."""
    assert isinstance(norm, nn.BatchNorm2d)
    assert norm.running_mean is not None
    assert norm.running_var is not None
    scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
    return scale.view(-1, 1, 1), (norm.bias - scale * norm.running_mean).view(-1, 1, 1)


class FrozenEdge(Edge):
    """`edge` in evaluation mode, where its convolutions without a ReLU add up to a single one.

    It takes that way for one α on small maps, when no gradient is wanted.
    """

    def __init__(self, edge: Edge) -> None:
        super().__init__([], edge.inputs, edge.outputs)
        self.names, self.operations, self.training = edge.names, edge.operations, False
        self.linear = {
            name: layer
            for name, layer in self.operations.items()
            if isinstance(layer, ConvNorm) and not layer.activate
        }
        self.size = max((layer.size for layer in self.linear.values()), default=1)
        self.last_merged: tuple[dict[str, float], Tensor, Tensor] | None = None

    def forward(
        self, x: Tensor, weights: Tensor, *, sparse: bool = False, node: Node | None = None
    ) -> Tensor:
        node = node or Node(x)
        plain = sparse or self.size == 1 or len(weights) > 1 or torch.is_grad_enabled()
        if plain or not node.small:
            return super().forward(x, weights, sparse=sparse, node=node)
        shares = dict(zip(self.names, weights[0].tolist(), strict=True))
        # A task's queries come with the shares that its support had.
        merged = self.last_merged
        if not merged or merged[0] != shares:
            merged = self.last_merged = shares, *self._merged(shares)
        _, kernel, shift = merged
        mixed = node.small.convolved(kernel, self.size).add_(shift)
        unpadded = mixed[:, : self.inputs]
        for name, layer in self.operations.items():
            if isinstance(layer, Skip):
                unpadded.add_(node.images, alpha=shares[name])
            elif isinstance(layer, PoolNorm):
                unpadded.addcmul_(node.pooled(layer), self.norms[name][0], value=shares[name])
            elif not isinstance(layer, ConvNorm):
                mixed.add_(layer(node.images), alpha=shares[name])
            elif layer.activate:
                output = node.small.convolved(self.kernels[name], layer.size)
                output = F.leaky_relu_(output.add_(self.norms[name][1]), SLOPE)
                mixed.add_(output, alpha=shares[name])
        return mixed.unflatten(0, x.shape[:2])

    @cached_property
    def norms(self) -> dict[str, tuple[Tensor, Tensor]]:
        return {
            name: affine(layer[1] if isinstance(layer, PoolNorm) else layer.norm)
            for name, layer in self.operations.items()
            if isinstance(layer, ConvNorm | PoolNorm)
        }

    @cached_property
    def kernels(self) -> dict[str, Tensor]:
        """The kernels before a ReLU: scaled, transformed, and laid out for the fastest product."""
        return {
            name: transformed(layer.conv.weight * self.norms[name][0][:, None]).mT.contiguous().mT
            for name, layer in self.operations.items()
            if isinstance(layer, ConvNorm) and layer.activate
        }

    def _merged(self, shares: dict[str, float]) -> tuple[Tensor, Tensor]:
        """The transformed mixture of the linear kernels, and of the shifts that meet no ReLU."""
        like = next(iter(self.linear.values())).conv.weight
        kernel = like.new_zeros(self.outputs, self.size, self.size, self.inputs).movedim(-1, 1)
        for name, layer in self.linear.items():
            middle = slice((self.size - layer.size) // 2, (self.size + layer.size) // 2)
            scale = shares[name] * self.norms[name][0][:, None]
            kernel[:, :, middle, middle].addcmul_(layer.conv.weight, scale)
        total = like.new_zeros(self.outputs, 1, 1)
        for name, (_, shift) in self.norms.items():
            if name not in self.kernels:
                total[: len(shift)].add_(shift, alpha=shares[name])
        return transformed(kernel), total


def replaced(module: M, name: str, child: nn.Module) -> M:
    """A module with that child, which shares all else with `module`."""
    twin = copy.copy(module)
    twin._modules = module._modules | {name: child}
    return twin


def merges_kernels(block: AdaptiveBlock) -> bool:
    """Whether the `frozen` block merges kernels, given small maps and one α at a time."""
    widest = max(edge.outputs for edge in block.edges if isinstance(edge, Edge))
    return not block.gumbel and SmallMaps.suit(block.alpha.new_empty(0, widest, SIDE, SIDE))


def frozen(block: AdaptiveBlock) -> AdaptiveBlock:
    """The same function of the same weights, which must not change once it has been used."""
    edges = (FrozenEdge(edge) for edge in block.edges if isinstance(edge, Edge))
    return replaced(block, "edges", nn.ModuleList(edges))

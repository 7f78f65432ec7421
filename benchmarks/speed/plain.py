"""shotlab's networks as a textbook has them: float32, channels first, an operation at a time."""

import copy

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from shotlab.methods.metadapt.params import EDGES


def plain(module: nn.Module) -> nn.Module:
    return copy.deepcopy(module).to(memory_format=torch.contiguous_format)


def residual(block: nn.Module, x: Tensor) -> Tensor:
    x = block.third(block.second(block.first(x))) + block.shortcut(x)
    return F.max_pool2d(F.leaky_relu(x, 0.1), 2)


def scaled(images: Tensor) -> Tensor:
    return ((images.permute(0, 3, 1, 2) - 127.5) / 64).contiguous()


def stem(network: nn.Module, x: Tensor) -> Tensor:
    for block in network.stem.blocks:
        x = residual(block, x)
    return x


def graph(block: nn.Module, x: Tensor, alpha_of) -> Tensor:
    """`alpha_of(number, input)` gives an edge's α."""
    nodes = [x, 0, 0, 0]
    for number, ((source, target), edge) in enumerate(zip(EDGES, block.edges, strict=True)):
        shares = alpha_of(number, nodes[source]).softmax(0)
        for name, share in zip(block.names, shares, strict=True):
            if name != "zero":
                nodes[target] = nodes[target] + share * edge.operations[name](nodes[source])
    return F.max_pool2d(F.leaky_relu(nodes[3], 0.1), 2)

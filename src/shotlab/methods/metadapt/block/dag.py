"""Four nodes, joined by an edge from each to every later one."""

from collections.abc import Callable
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from shotlab.methods.metadapt.block.edge import Edge, Node
from shotlab.methods.metadapt.block.params import EDGES, NODES, BlockParams
from shotlab.models.resnet12 import activate_and_pool

# (number of an edge, its input) to that edge's (episodes or 1, operations) mixing weights
Mixer = Callable[[int, Tensor], Tensor]


def joined(first: Tensor, second: Tensor) -> Tensor:
    """Join two (episodes, images, channels, height, width) batches, keeping channels last."""
    return torch.cat([first.movedim(2, -1), second.movedim(2, -1)], 1).movedim(-1, 2)


class AdaptiveBlock(nn.Module):
    temperature: Tensor

    def __init__(self, inputs: int, outputs: int, params: BlockParams, drop: nn.Module) -> None:
        super().__init__()
        self.names: list[str] = list(params.operations)
        self.gumbel = params.mixing == "gumbel"
        self.edges = nn.ModuleList(
            Edge(self.names, outputs if source else inputs, outputs) for source, _ in EDGES
        )
        self.drop = drop
        self.alpha = nn.Parameter(torch.zeros(len(EDGES), len(self.names)))
        self.register_buffer("temperature", torch.ones(()))

    def mixing_weights(self, alpha: Tensor, *, sample: bool = False) -> Tensor:
        """(..., operations) α to weights that sum to 1.

        A softmax (Eq. 1). S-MetAdapt draws from a Gumbel-softmax when it learns (Eq. 9), and
        otherwise takes the top operation (Eq. 10).
        """
        if not self.gumbel:
            return alpha.softmax(-1)
        if sample:
            noise = -torch.empty_like(alpha).exponential_().clamp(min=1e-20).log()
            return ((alpha + noise) / self.temperature).softmax(-1)
        return F.one_hot(alpha.argmax(-1), alpha.shape[-1]).to(alpha.dtype)

    def forward(self, x: Tensor, weights: Tensor | None = None) -> Tensor:
        """The block at its searched α, or with each episode's own mixing `weights`.

        x: (episodes, images, channels, height, width), or one episode without that dimension.
        weights: (episodes, edges, operations).
        """
        if x.ndim == 4:
            return self.forward(x[None], weights)[0]
        if weights is None:
            weights = self.mixing_weights(self.alpha[None], sample=self.training)
        return self.through_graph(x, lambda edge, _: weights[:, edge])[0]

    def through_graph(self, x: Tensor, mixer: Mixer) -> tuple[Tensor, Tensor]:
        """Sum the edges into each node (Eq. 2). Returns the output and the weights used."""
        nodes, sources, used = {0: x}, {}, []
        for number, ((source, target), edge) in enumerate(zip(EDGES, self.edges, strict=True)):
            weights = mixer(number, nodes[source])
            # On a GPU, finding the unused operations would wait for the host.
            sparse = self.gumbel and x.is_cpu and not (self.training or weights.requires_grad)
            if source not in sources:
                sources[source] = Node(nodes[source])
            output = edge(nodes[source], weights, sparse=sparse, node=sources[source])
            nodes[target] = nodes[target] + output if target in nodes else output
            used.append(weights)
        last = self.drop(activate_and_pool(nodes[NODES - 1].flatten(0, 1)))
        return last.unflatten(0, x.shape[:2]), torch.stack(used, 1)

    @torch.no_grad()
    def loudness(self, x: Tensor) -> Tensor:
        """(edges, operations) shares of the summed root mean squares of what the edges add up.

        x: (images, channels, height, width).
        """
        weights, sizes = self.mixing_weights(self.alpha), torch.zeros_like(self.alpha)

        def mixer(number: int, x: Tensor) -> Tensor:
            for name, operation in cast(Edge, self.edges[number]).operations.items():
                sizes[number, self.names.index(name)] = operation(x[0], None).square().mean().sqrt()
            return weights[None, number]

        self.through_graph(x[None], mixer)
        return weights * sizes / (weights * sizes).sum().clamp(min=1e-12)

"""The task-adaptive block (§3.1): four nodes, joined by an edge from each to every later one."""

from collections.abc import Callable
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from shotlab.methods.metadapt.edge import Edge, Node
from shotlab.methods.metadapt.params import EDGES, NODES, BlockParams
from shotlab.models.resnet12 import ConvNorm, ResidualBlock, activate_and_pool
from shotlab.training.device import average_to

# (number of an edge, its input) to that edge's (episodes or 1, operations) mixing weights
Mixer = Callable[[int, Tensor], Tensor]
ADAPTER_WIDTH = 64


def joined(first: Tensor, second: Tensor) -> Tensor:
    """Join two (episodes, images, channels, height, width) batches, keeping channels last."""
    return torch.cat([first.movedim(2, -1), second.movedim(2, -1)], 1).movedim(-1, 2)


class AdaptiveBlock(nn.Module):
    """A job may set `compiled`. It is not stored, so a loaded block needs no compiler."""

    temperature: Tensor
    compiled = False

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
                sources[source] = Node(nodes[source], compiled=self.compiled)
            output = edge(nodes[source], weights, sparse=sparse, node=sources[source])
            nodes[target] = nodes[target] + output if target in nodes else output
            used.append(weights)
        last = self.drop(activate_and_pool(nodes[NODES - 1].flatten(0, 1)))
        return last.unflatten(0, x.shape[:2]), torch.stack(used, 1)

    @torch.no_grad()
    def output_shares(self, x: Tensor) -> Tensor:
        """Each operation's share of what all edges put out, by root mean square.

        x: (images, channels, height, width). Returns (edges, operations).
        """
        weights, sizes = self.mixing_weights(self.alpha), torch.zeros_like(self.alpha)

        def mixer(number: int, x: Tensor) -> Tensor:
            for name, operation in cast(Edge, self.edges[number]).operations.items():
                sizes[number, self.names.index(name)] = operation(x[0], None).square().mean().sqrt()
            return weights[None, number]

        self.through_graph(x[None], mixer)
        return weights * sizes / (weights * sizes).sum().clamp(min=1e-12)


class Adapter(AdaptiveBlock):
    """The block on a Hub model: a narrow graph whose output is added to the model's features.

    What it adds starts at zero, so the search starts from the plain model.
    """

    def __init__(self, channels: int, params: BlockParams) -> None:
        width = params.width or ADAPTER_WIDTH
        super().__init__(width, width, params, nn.Identity())
        self.narrow = ConvNorm(channels, width, 1)
        self.widen = nn.Conv2d(width, channels, 1, bias=False)
        nn.init.zeros_(self.widen.weight)

    def through_graph(self, x: Tensor, mixer: Mixer) -> tuple[Tensor, Tensor]:
        maps = x.flatten(0, 1)
        added, weights = super().through_graph(self.narrow(maps).unflatten(0, x.shape[:2]), mixer)
        added = self.widen(added.flatten(0, 1))
        output = average_to(maps, added.shape[2]) + added
        return output.unflatten(0, x.shape[:2]), weights


# Edge: its operation, and the residual block's layer that this is. The other edges are `zero`.
RESIDUAL_PATH = {
    (0, 1): ("conv3+", "first"),
    (1, 2): ("conv3+", "second"),
    (2, 3): ("conv3", "third"),
    (0, 3): ("conv1", "shortcut"),
}
QUIET_GAIN, MAX_GAIN = 0.1, 1000


@torch.no_grad()
def residual_path(block: AdaptiveBlock) -> torch.Tensor:
    """One-hot (edges, operations) mixing weights under which the graph is a residual block."""
    names = [RESIDUAL_PATH.get(edge, ("zero",))[0] for edge in EDGES]
    return torch.eye(len(block.names)).to(block.alpha)[[block.names.index(name) for name in names]]


def copy_path(block: AdaptiveBlock, residual: ResidualBlock) -> None:
    for edge, (name, layer) in RESIDUAL_PATH.items():
        _on_path(block, edge, name).load_state_dict(getattr(residual, layer).state_dict())
    block.drop.load_state_dict(residual.drop.state_dict())


@torch.no_grad()
def warm_start(block: AdaptiveBlock, residual: ResidualBlock) -> None:
    """Start from `residual`, whatever α is.

    Each copied operation is amplified by the inverse of its mixing weight, and the others start
    quiet. Only `skip`, which has no gain to lower, adds much. A Gumbel block uses an operation
    whole or not at all, so nothing in it is amplified.
    """
    for module in block.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.weight.fill_(QUIET_GAIN)
    copy_path(block, residual)
    if block.gumbel:
        return
    shares = (block.alpha.softmax(1) * residual_path(block)).sum(1)
    for edge, (name, _) in RESIDUAL_PATH.items():
        for gain_or_shift in _on_path(block, edge, name).get_submodule("norm").parameters():
            gain_or_shift.div_(shares[EDGES.index(edge)].clamp(min=1 / MAX_GAIN))


def _on_path(block: AdaptiveBlock, edge: tuple[int, int], name: str) -> nn.Module:
    return block.get_submodule(f"edges.{EDGES.index(edge)}.operations.{name}")

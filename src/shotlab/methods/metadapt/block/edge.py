"""An edge of the graph, which mixes its operations."""

from collections.abc import Sequence

from torch import Tensor, nn

from shotlab.methods.metadapt.block.operations import PoolNorm, operation
from shotlab.methods.metadapt.block.small_maps import SmallMaps
from shotlab.models.resnet12 import ConvNorm


class Node:
    """(episodes, images, channels, height, width) maps, and the work that their edges share."""

    def __init__(self, x: Tensor) -> None:
        self.images = x.flatten(0, 1)
        self.small = SmallMaps(self.images) if SmallMaps.suit(self.images) else None
        self.pools: dict[type, Tensor] = {}

    def pooled(self, layer: PoolNorm) -> Tensor:
        pool = layer[0]
        if type(pool) not in self.pools:
            self.pools[type(pool)] = pool(self.images)
        return self.pools[type(pool)]

    def through(self, layer: nn.Module, gain: Tensor | None) -> Tensor:
        """`layer(images, gain)`."""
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

"""An edge of the graph, which mixes its operations."""

from collections.abc import Iterator, Sequence
from functools import cache

import torch
from torch import Tensor, nn

from shotlab.backbones.resnet12 import ConvNorm
from shotlab.metadapt.block import toom_cook
from shotlab.metadapt.block.folding import folded
from shotlab.metadapt.block.operations import operation


class Edge(nn.Module):
    def __init__(self, names: Sequence[str], inputs: int, outputs: int) -> None:
        super().__init__()
        self.names, self.inputs, self.outputs = list(names), inputs, outputs
        self.operations = nn.ModuleDict(
            {name: operation(name, inputs, outputs) for name in names if name != "zero"}
        )

    def forward(self, x: Tensor, weights: Tensor, *, sparse: bool = False) -> Tensor:
        """Mix the edge's operations (Eq. 1).

        x: (episodes, images, channels, height, width). weights: (episodes or 1, operations).
        With `sparse`, operations that no episode uses are not computed.
        """
        shares = {
            name: share
            for name, share in zip(self.names, weights.T, strict=True)
            if name != "zero" and (not sparse or share.any())
        }
        mixed = x.new_zeros(())
        if toom_cook.pays(x) and not (sparse or self._learning()):
            mixed = folded(self.operations, x).mix(x, shares)
            shares = {name: share for name, share in shares.items() if "conv" not in name}
        # A share that all episodes have goes into the operation's batch norm, which saves a pass.
        gains = {name: share if len(weights) == 1 else None for name, share in shares.items()}
        for name, output in self._outputs(x.flatten(0, 1), gains):
            output = output.unflatten(0, x.shape[:2])
            if gains[name] is None:
                mixed = mixed.addcmul(shares[name].to(output.dtype).view(-1, 1, 1, 1, 1), output)
            else:
                mixed = mixed + output
        return mixed.expand(*x.shape[:2], self.outputs, *x.shape[3:])

    def _outputs(self, x: Tensor, gains: dict[str, Tensor | None]) -> Iterator[tuple[str, Tensor]]:
        """Each operation on (images, channels, height, width). Convolutions share a transform."""
        maps = cache(lambda transforms: transforms.maps(x))
        for name, gain in gains.items():
            layer = self.operations[name]
            if isinstance(layer, ConvNorm) and layer.size > 1 and toom_cook.pays(x):
                fast = toom_cook.ToomCook.of(x.shape[3], layer.size, x.dtype)
                yield (
                    name,
                    layer.finish(fast.convolve(maps(fast), fast.kernel(layer.conv.weight)), gain),
                )
            else:
                yield name, layer(x, gain)

    def _learning(self) -> bool:
        wanted = torch.is_grad_enabled() and any(w.requires_grad for w in self.parameters())
        return self.training or wanted

"""Table 1's operations, and an edge that mixes them."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional as F

from shotlab.backbones.resnet12 import ConvNorm


class Widen(nn.Module):
    """Pad the channels with zeros, for operations that have no weights to change their number."""

    def __init__(self, extra: int) -> None:
        super().__init__()
        self.extra = extra

    def forward(self, x: Tensor) -> Tensor:
        return F.pad(x, [0, 0, 0, 0, 0, self.extra]) if self.extra else x


class MeanPool(nn.Module):
    """On CUDA, padding with channels last can give a wrong gradient (pytorch/pytorch#188344)."""

    def forward(self, x: Tensor) -> Tensor:
        return F.avg_pool2d(x.contiguous() if x.is_cuda else x, 3, 1, 1, count_include_pad=False)


def operation(name: str, inputs: int, outputs: int) -> nn.Module:
    """Any operation but `zero`, which needs no module."""
    if name.startswith("conv"):
        return ConvNorm(inputs, outputs, int(name[4]), activate=name.endswith("+"))
    if name == "skip":
        return Widen(outputs - inputs)
    pool = nn.MaxPool2d(3, 1, 1) if name == "max3" else MeanPool()
    return nn.Sequential(pool, nn.BatchNorm2d(inputs), Widen(outputs - inputs))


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
        images = x.flatten(0, 1)
        mixed = x.new_zeros(())
        for name, weight in zip(self.names, weights.to(x.dtype).T, strict=True):
            if name != "zero" and (not sparse or weight.any()):
                output = self.operations[name](images).unflatten(0, x.shape[:2])
                mixed = mixed.addcmul(weight.view(-1, 1, 1, 1, 1), output)
        return mixed.expand(*x.shape[:2], self.outputs, *x.shape[3:])

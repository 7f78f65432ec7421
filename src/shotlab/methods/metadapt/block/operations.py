"""Table 1's operations. Each can multiply its output by a `gain` that is not negative."""

from torch import Tensor, nn
from torch.nn import functional as F

from shotlab.models.resnet12 import ConvNorm, normalised


class Skip(nn.Module):
    """Pads the channels with zeros, having no weights to change their number."""

    def __init__(self, extra: int) -> None:
        super().__init__()
        self.extra = extra

    def forward(self, x: Tensor, gain: Tensor | None = None) -> Tensor:
        x = x if gain is None else x * gain.to(x.dtype)
        return F.pad(x, [0, 0, 0, 0, 0, self.extra]) if self.extra else x


class MeanPool(nn.Module):
    """On CUDA, padding with channels last can give a wrong gradient (pytorch/pytorch#188344)."""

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
    """Ignores its input, and is as loud as a batch norm's output."""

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

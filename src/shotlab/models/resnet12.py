"""ResNet-12 as in MetaOptNet (Lee et al., 2019), at any width."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from shotlab.models.dropblock import DropBlock
from shotlab.models.params import ResNetParams
from shotlab.training.device import average_to

SLOPE = 0.1


class ConvNorm(nn.Module):
    """Convolution, batch norm and, if `activate`, a leaky ReLU."""

    def __init__(self, inputs: int, outputs: int, size: int, *, activate: bool = False) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False)
        self.norm = nn.BatchNorm2d(outputs)
        self.size, self.activate = size, activate
        nn.init.kaiming_normal_(self.conv.weight, a=SLOPE, mode="fan_out")

    def forward(self, x: Tensor, gain: Tensor | None = None) -> Tensor:
        return self.finish(self.conv(x), gain)

    def finish(self, x: Tensor, gain: Tensor | None) -> Tensor:
        """What follows the convolution. A positive `gain` passes through the leaky ReLU."""
        x = normalised(self.norm, x, gain)
        return F.leaky_relu(x, SLOPE, inplace=True) if self.activate else x


def normalised(norm: nn.BatchNorm2d, x: Tensor, gain: Tensor | None) -> Tensor:
    """`gain * norm(x)`, in one pass."""
    if gain is None:
        return norm(x)
    scaled = gain * norm.weight, gain * norm.bias
    if norm.training and norm.num_batches_tracked is not None:
        norm.num_batches_tracked.add_(1)
    statistics = norm.running_mean, norm.running_var
    return F.batch_norm(x, *statistics, *scaled, norm.training, norm.momentum or 0, norm.eps)


def centred(images: Tensor) -> Tensor:
    """(images, height, width, RGB) from 0 to 255, to (images, RGB, height, width) round zero."""
    return (images.permute(0, 3, 1, 2) - 127.5) / 64


def activate_and_pool(x: Tensor) -> Tensor:
    """End a block. The leaky ReLU rises, so pooling first is the same for a quarter of the work."""
    return F.leaky_relu(F.max_pool2d(x, 2), SLOPE)


def drop_block(params: ResNetParams) -> DropBlock:
    return DropBlock(params.dropout, params.drop_block_size, params.drop_block_ramp)


class ResidualBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, drop: nn.Module) -> None:
        super().__init__()
        self.first = ConvNorm(inputs, outputs, 3, activate=True)
        self.second = ConvNorm(outputs, outputs, 3, activate=True)
        self.third = ConvNorm(outputs, outputs, 3)
        self.shortcut = ConvNorm(inputs, outputs, 1)
        self.drop = drop

    def forward(self, x: Tensor) -> Tensor:
        """(images, inputs, height, width) to (images, outputs, height / 2, width / 2)."""
        x = self.third(self.second(self.first(x))) + self.shortcut(x)
        return self.drop(activate_and_pool(x))


class Stem(nn.Module):
    """The first three blocks, which MetAdapt freezes.

    `mean` and `std` are for weights that were trained on pixels scaled in another way than ours.
    """

    statistics: Tensor | None

    def __init__(
        self,
        params: ResNetParams,
        mean: list[float] | None = None,
        std: list[float] | None = None,
        side: int | None = None,
    ) -> None:
        super().__init__()
        self.side = side
        statistics = 255 * torch.tensor([mean, std]) if mean and std else None
        self.register_buffer("statistics", statistics, persistent=False)
        first, second, third, _ = params.widths
        self.blocks = nn.Sequential(
            ResidualBlock(3, first, nn.Dropout(params.dropout)),
            ResidualBlock(first, second, nn.Dropout(params.dropout)),
            ResidualBlock(second, third, drop_block(params)),
        )

    def forward(self, images: Tensor) -> Tensor:
        """images: (images, height, width, RGB) from 0 to 255. Its blocks halve the size each."""
        return self.shrunk(self.blocks(self.scaled(images)))

    def shrunk(self, maps: Tensor) -> Tensor:
        """The third block's output, averaged to `side` if it is wider."""
        return average_to(maps, self.side) if self.side and maps.shape[2] > self.side else maps

    def scaled(self, images: Tensor) -> Tensor:
        """The first block's input, as (images, RGB, height, width)."""
        if self.statistics is None:
            return centred(images)
        return ((images - self.statistics[0]) / self.statistics[1]).permute(0, 3, 1, 2)


def last_block(params: ResNetParams) -> ResidualBlock:
    return ResidualBlock(params.widths[2], params.widths[3], drop_block(params))

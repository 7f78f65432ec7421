"""ResNet-12 as in MetaOptNet (Lee et al., 2019), at any width."""

from torch import Tensor, nn
from torch.nn import functional as F

from shotlab.backbones.dropblock import DropBlock
from shotlab.backbones.params import ResNetParams

SLOPE = 0.1


class ConvNorm(nn.Module):
    """Convolution, batch norm and, if `activate`, a leaky ReLU."""

    def __init__(self, inputs: int, outputs: int, size: int, *, activate: bool = False) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False)
        self.norm = nn.BatchNorm2d(outputs)
        self.activate = activate
        nn.init.kaiming_normal_(self.conv.weight, a=SLOPE, mode="fan_out")

    def forward(self, x: Tensor) -> Tensor:
        x = self.norm(self.conv(x))
        return F.leaky_relu(x, SLOPE, inplace=True) if self.activate else x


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
    """The first three blocks, which MetAdapt freezes."""

    def __init__(self, params: ResNetParams) -> None:
        super().__init__()
        first, second, third, _ = params.widths
        self.blocks = nn.Sequential(
            ResidualBlock(3, first, nn.Dropout(params.dropout)),
            ResidualBlock(first, second, nn.Dropout(params.dropout)),
            ResidualBlock(second, third, drop_block(params)),
        )

    def forward(self, images: Tensor) -> Tensor:
        """images: (images, height, width, RGB) from 0 to 255. Returns maps an eighth the size."""
        return self.blocks((images.permute(0, 3, 1, 2) - 127.5) / 64)


def last_block(params: ResNetParams) -> ResidualBlock:
    return ResidualBlock(params.widths[2], params.widths[3], drop_block(params))

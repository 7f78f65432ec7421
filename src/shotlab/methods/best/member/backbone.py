"""A residual network that pools before it widens, so few of its products are at full size."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn

from shotlab.methods.best.member.compiled.layer import compiled_layer
from shotlab.models.resnet12 import ConvNorm, centred


class Stage(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.widen = ConvNorm(inputs, outputs, 3, activate=True)
        self.refine = ConvNorm(outputs, outputs, 3, activate=True)

    def forward(self, x: Tensor, compiled: bool) -> Tensor:
        if compiled:
            return compiled_layer(self.refine, compiled_layer(self.widen, x), shortcut=True)
        x = self.widen(x)
        return x + self.refine(x)


class Backbone(nn.Module):
    """Whoever runs it on a CPU may set `compiled`, which is not stored and needs a compiler."""

    compiled = False

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.widths = list(widths)
        self.first = ConvNorm(3, widths[0], 3, activate=True)
        self.stages = nn.ModuleList(Stage(*pair) for pair in pairwise(widths))
        self.pool = nn.MaxPool2d(2)

    def forward(self, images: Tensor) -> list[Tensor]:
        """images: (images, height, width, RGB) from 0 to 255.

        Returns each stage's maps, at a half, a quarter and an eighth of the images' side.
        """
        if self.compiled:
            maps = [compiled_layer(self.first, centred(images), pooled=True)]
        else:
            maps = [self.first.finish(self.pool(self.first.conv(centred(images))), None)]
        for number, stage in enumerate(self.stages):
            maps.append(stage(self.pool(maps[-1]) if number else maps[-1], self.compiled))
        return maps[1:]

    def operations(self, side: int) -> int:
        """The multiplications and additions of one image's convolutions, done directly."""
        sides = [side, *(side >> halvings for halvings in (1, 1, 2, 2, 3, 3))]
        kernels = [weight for weight in self.parameters() if weight.ndim == 4]
        return 2 * sum(own**2 * kernel.numel() for own, kernel in zip(sides, kernels, strict=True))

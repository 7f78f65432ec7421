"""A member of the ensemble: a residual network that pools before it widens, to save work."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Self

from torch import Tensor, nn

from shotlab.heads.scaled import ScaledHead
from shotlab.methods.best.params import MemberParams
from shotlab.models.learner import Learner
from shotlab.models.native.compiled_layer import compiled_layer
from shotlab.models.pretrained.hub_stem import HubStem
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
    """A convolution and three stages. `compiled` runs them in C++ on a CPU, and is not stored."""

    compiled = False

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.widths = list(widths)
        self.first = ConvNorm(3, widths[0], 3, activate=True)
        self.stages = nn.ModuleList(Stage(*pair) for pair in pairwise(widths))
        self.pool = nn.MaxPool2d(2)

    def forward(self, images: Tensor) -> list[Tensor]:
        """Each stage's maps, at a half, a quarter and an eighth of the images' side.

        images: (images, height, width, RGB) from 0 to 255.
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


class LastStage(nn.Module):
    def forward(self, maps: list[Tensor]) -> Tensor:
        return maps[-1]


class Member(Learner):
    """One backbone by itself, with a plain head for its validation."""

    stem: Backbone

    def __init__(self, params: MemberParams) -> None:
        head = ScaledHead("prototypes", pool=True, normalise=True)
        super().__init__(Backbone(params.widths), LastStage(), head)
        self.params = params

    def configuration(self) -> dict[str, Any]:
        return {"member": self.params.model_dump()}

    @classmethod
    def configured(cls, configuration: dict[str, Any], hub: HubStem | None) -> Self:
        return cls(MemberParams.model_validate(configuration["member"]))

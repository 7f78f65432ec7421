"""The Conv-4 of Vinyals et al. (2016) with the prototype head, as a stored network."""

from typing import Any, Self

from torch import Tensor, nn

from shotlab.heads.head import Head
from shotlab.models.network import Network
from shotlab.models.pretrained.hub_stem import HubStem

BLOCKS = 4


class Embedding(nn.Sequential):
    """Each block is a 3×3 convolution, batch norm, a 2×2 max pool and a ReLU."""

    def __init__(self, filters: int) -> None:
        super().__init__()
        for inputs in (3, *[filters] * (BLOCKS - 1)):
            convolution = nn.Conv2d(inputs, filters, 3, padding=1, bias=False)
            self.append(
                nn.Sequential(convolution, nn.BatchNorm2d(filters), nn.MaxPool2d(2), nn.ReLU())
            )

    def forward(self, images: Tensor) -> Tensor:
        """(images, height, width, RGB) to (images, filters, height / 16, width / 16)."""
        return super().forward(images.permute(0, 3, 1, 2) / 255)


class Conv4Network(Network):
    def __init__(self, filters: int, side: int) -> None:
        nn.Module.__init__(self)  # It has none of ResNet-12's parts.
        self.filters, self.side = filters, side
        self.stem, self.block, self.head = Embedding(filters), nn.Identity(), Head("prototypes")
        # The head averages the squared differences, and Snell et al. sum them.
        self.head.scale.requires_grad_(False).fill_(filters * (side >> BLOCKS) ** 2)

    def configuration(self) -> dict[str, Any]:
        return {"conv4": {"filters": self.filters, "side": self.side}}

    @classmethod
    def configured(cls, configuration: dict[str, Any], hub: HubStem | None) -> Self:
        return cls(**configuration["conv4"])

"""A Hub model as the frozen stem."""

from typing import Self

from torch import Tensor, nn
from torch.nn import functional as F

from shotlab.models.pretrained.hub import HubEncoder
from shotlab.training.device import average_to

# The block's cost grows with the number of positions, so maps are averaged to this side.
SIDE = 4


class HubStem(nn.Module):
    """Its maps average to the model's own features, so the baseline is the plain model."""

    def __init__(self, encoder: HubEncoder) -> None:
        super().__init__()
        self.encoder = encoder
        self.channels = self(encoder.probe()).shape[1]

    def forward(self, images: Tensor) -> Tensor:
        """(images, height, width, RGB) from 0 to 255, to (images, channels, SIDE, SIDE)."""
        features, maps = self.encoder.features_and_maps(images.float())
        maps = average_to(maps, SIDE)
        # Some models change the number of channels after pooling.
        maps = F.pad(maps, [0, 0, 0, 0, 0, features.shape[1] - maps.shape[1]])
        return maps - maps.mean((2, 3), keepdim=True) + features[..., None, None]

    def train(self, mode: bool = True) -> Self:
        return super().train(False)

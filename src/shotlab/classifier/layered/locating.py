"""Where in an image the strange patches are: a map, and a box round its peak."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from shotlab.classifier.layered.network import LayeredNetwork
from shotlab.classifier.layered.patches import distances
from shotlab.errors import ShotlabError
from shotlab.inputs.crop import Box, Crop, Size, region

# The box holds the patches that are this share of the way from the image's mean to its peak.
LEVEL = 0.5


class Place(NamedTuple):
    """What `Locator` found in an image of that `size`, within the `crop`."""

    heat: np.ndarray
    shares: np.ndarray
    size: Size
    crop: Crop | None

    @property
    def map(self) -> np.ndarray:
        """(height, width): the novelty around each pixel. It is 0 outside the crop."""
        left, top, right, bottom = region(self.crop, self.size)
        whole, shape = np.zeros(self.size[::-1], np.float32), (bottom - top, right - left)
        heat = F.interpolate(torch.tensor(self.heat)[None, None], shape, mode="bilinear")
        whole[top:bottom, left:right] = heat[0, 0].numpy()
        return whole

    @property
    def box(self) -> Box | None:
        """Left, top, right and bottom, in pixels of the whole upright image."""
        if not self.shares.any():
            return None
        left, top, right, bottom = region(self.crop, self.size)
        offsets = self.shares * np.array([right - left, bottom - top] * 2, np.float32)
        return tuple((offsets.round().astype(int) + [left, top] * 2).tolist())

    @property
    def area(self) -> int:
        """The box's, in pixels."""
        left, top, right, bottom = self.box or (0, 0, 0, 0)
        return (right - left) * (bottom - top)


class Locator(nn.Module):
    """A classifier that also gives each image's (grid, grid) heat, and its box as four shares.

    An image above `most_novelty` is compared with all known patches, and any other with those of
    the classes that it was not given. With one class, an image that passes has a box of zeros.
    """

    labels: Tensor

    def __init__(self, network: LayeredNetwork, most_novelty: float) -> None:
        super().__init__()
        if not len(network.usual.rows):
            raise ShotlabError(
                "No class has two unrelated images, so the classifier cannot tell which patches "
                "are unusual.\nAdd images, or do without boxes and maps."
            )
        self.network, self.most_novelty = network, most_novelty
        self.register_buffer("labels", torch.tensor(network.memory.roster.labels[network.owners]))

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        return self.answers(*self.network.reader(images))

    def answers(self, features: Tensor, patches: Tensor) -> tuple[Tensor, ...]:
        network, far = self.network, distances(patches, self.network.bank)
        probabilities, novelty = network.judged(features, far)
        boxed = novelty > self.most_novelty
        if len(network.classes) > 1:
            own = (self.labels == probabilities.argmax(1, keepdim=True)) & ~boxed[:, None]
            far, boxed = distances(patches, network.bank, own), novelty > -math.inf
        far = far.clamp(min=1e-4).unflatten(1, (network.reader.grid, -1))
        heat = ((far.log() - network.middle[0]) / network.deviation[0]).clamp(min=0)
        return probabilities, novelty, heat, peak_box(far) * boxed[:, None]


def peak_box(far: Tensor) -> Tensor:
    """(images, grid, grid) to (images, 4): round the high patches that are joined to the peak."""
    grid = far.shape[1]
    peak, mean = far.amax((1, 2), keepdim=True), far.mean((1, 2), keepdim=True)
    high = (far >= torch.minimum(mean + LEVEL * (peak - mean), peak)).float()
    reached = (far >= peak).float()
    for _ in range(grid):
        reached = F.max_pool2d(reached[:, None], 3, 1, 1)[:, 0] * high
    lines = torch.stack([reached.amax(1), reached.amax(2)], 1)
    ends = torch.arange(1, grid + 1, device=far.device)
    first, last = grid - (lines * ends.flip(0)).amax(2), (lines * ends).amax(2)
    return torch.cat([first, last], 1) / grid

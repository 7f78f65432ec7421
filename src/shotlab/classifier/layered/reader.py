"""Several frozen models, read as one."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from shotlab.inputs.crop import Crop
from shotlab.models.layers import Layers
from shotlab.models.pretrained.encoder import Encoder


class Reader(nn.Module):
    """Each image's `crop` is read once, at the largest of the models' resolutions.

    `parts` names each part of the features, as a model's number and a pooling of one of its
    layers, and `sizes` has their lengths. The patches are those of the first model's last layer.
    A `fast` model is small, so its parts include their layout, and its head weighs each feature.
    """

    def __init__(
        self, encoders: Sequence[Encoder], crop: Crop | None = None, *, fast: bool = False
    ) -> None:
        super().__init__()
        self.encoders, self.crop, self.fast = list(encoders), crop, fast
        self.resolution = max(encoder.resolution for encoder in encoders)
        self.shrinks = nn.ModuleList(Shrink(self.resolution, one.resolution) for one in encoders)
        self.models = nn.ModuleList()
        self.parts: list[tuple[int, str]] = []
        self.sizes: list[int] = []
        for number, encoder in enumerate(encoders):
            probe = torch.zeros(encoder.probe_images, encoder.resolution, encoder.resolution, 3)
            self.models.append(layers := Layers(encoder, probe, layout=fast))
            with torch.no_grad():
                reading = layers(probe)
            self.parts += [(number, name) for name in reading.parts]
            self.sizes += [part.shape[1] for part in reading.parts.values()]
            if number == 0:
                self.grid = reading.last.shape[2]

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """(images, features), and (images, grid², channels) patches of length 1."""
        pairs = zip(self.models, self.shrinks, strict=True)
        readings = [model(shrink(images)) for model, shrink in pairs]
        features = torch.cat([part for one in readings for part in one.parts.values()], 1)
        return features, F.normalize(readings[0].last.flatten(2).mT, dim=2)


class Shrink(nn.Module):
    """The bicubic filter as a matrix, which ONNX and every GPU apply alike."""

    matrix: Tensor | None

    def __init__(self, side: int, target: int) -> None:
        super().__init__()
        eye = torch.eye(side)[None, None]
        matrix = F.interpolate(eye, (target, side), mode="bicubic", antialias=True)[0, 0]
        self.register_buffer("matrix", None if side == target else matrix)

    def forward(self, images: Tensor) -> Tensor:
        if self.matrix is None:
            return images
        planes = self.matrix @ images.permute(0, 3, 1, 2).float() @ self.matrix.T
        return planes.permute(0, 2, 3, 1).clamp(0, 255)

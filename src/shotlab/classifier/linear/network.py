"""A linear head on a frozen model, as one module."""

from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from shotlab.classifier.network import Labeller, stored_encoder
from shotlab.inputs.images import FULL_BITS
from shotlab.models.pretrained.encoder import Encoder


class Top(NamedTuple):
    """What is fitted. `means` and `least_cosine` decide which images are familiar."""

    centre: np.ndarray
    weight: np.ndarray
    bias: np.ndarray
    means: np.ndarray
    least_cosine: np.ndarray


class LinearNetwork(Labeller):
    centre: Tensor
    weight: Tensor
    bias: Tensor
    means: Tensor
    least_cosine: Tensor

    def __init__(
        self, encoder: Encoder, top: Top, classes: np.ndarray, head: str, bits: int
    ) -> None:
        super().__init__(encoder.name, encoder.resolution, classes, bits)
        self.encoder, self.head = encoder, head
        for name, values in top._asdict().items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32))
        self.eval()

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        features = F.normalize(self.encoder(images))
        logits = F.linear(F.normalize(features - self.centre), self.weight, self.bias)
        return logits.softmax(1), -F.linear(features, self.means, -self.least_cosine).amax(1)

    def stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        header = {"model": self.name, "resolution": self.resolution, "head": self.head}
        arrays = {name: self.get_buffer(name).cpu().numpy() for name in Top._fields}
        return header | {"method": "linear"}, arrays | self.encoder.packed()

    @classmethod
    def restored(cls, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        encoder = stored_encoder(arrays, header["model"], header["resolution"])
        classes, bits = np.array(header["classes"]), header.get("bits", FULL_BITS)
        return cls(encoder, Top(**arrays), classes, header["head"], bits)

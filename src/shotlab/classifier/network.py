"""A fitted classifier as one module, and the file that holds all of it."""

from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from shotlab.backbones.pretrained.encoder import Encoder, unpacked
from shotlab.classifier.models.loading import load_model
from shotlab.errors import ShotlabError
from shotlab.storage import kind_of, read_arrays, write_arrays


class Top(NamedTuple):
    """What is fitted. `means` and `least_cosine` decide which images are familiar."""

    centre: np.ndarray
    weight: np.ndarray
    bias: np.ndarray
    means: np.ndarray
    least_cosine: np.ndarray


class FittedNetwork(nn.Module):
    centre: Tensor
    weight: Tensor
    bias: Tensor
    means: Tensor
    least_cosine: Tensor

    def __init__(self, encoder: Encoder, top: Top, classes: np.ndarray, head: str) -> None:
        super().__init__()
        self.encoder, self.classes, self.head = encoder, classes, head
        self.resolution = encoder.resolution
        for name, values in top._asdict().items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32))
        self.eval()

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """(images, resolution, resolution, RGB) to probabilities, and whether each is familiar."""
        features = F.normalize(self.encoder(images))
        logits = F.linear(F.normalize(features - self.centre), self.weight, self.bias)
        return logits.softmax(1), F.linear(features, self.means, -self.least_cosine).amax(1) >= 0

    def save(self, path: Path) -> None:
        header = {
            "classes": self.classes.tolist(),
            "model": self.encoder.name,
            "resolution": self.resolution,
            "head": self.head,
        }
        arrays = {name: self.get_buffer(name).cpu().numpy() for name in Top._fields}
        write_arrays(path, "classifier", header, arrays | self.encoder.packed())

    @classmethod
    def load(cls, path: Path) -> Self:
        if kind_of(path) != "classifier":
            fault = "is not a whole fitted classifier" if path.exists() else "does not exist"
            raise ShotlabError(f"{path} {fault}. Give a file that `shotlab fit` wrote.")
        header, arrays = read_arrays(path, "classifier")
        with unpacked(arrays) as folder:
            assert folder
            encoder = load_model(folder, header["resolution"])
        assert isinstance(encoder, Encoder)
        encoder.name = header["model"]
        return cls(encoder, Top(**arrays), np.array(header["classes"]), header["head"])

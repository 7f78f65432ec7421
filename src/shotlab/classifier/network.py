"""What every fitted classifier is to `predict`, and how a file holds its frozen models."""

from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor, nn

from shotlab.classifier.models import model_for
from shotlab.core.storage import write_arrays
from shotlab.errors import ShotlabError
from shotlab.models.pretrained.encoder import Encoder, unpacked


class Labeller(nn.Module):
    """It reads squares of side `resolution`, from a camera that uses `bits` of 16."""

    def __init__(self, name: str, resolution: int, classes: np.ndarray, bits: int) -> None:
        super().__init__()
        self.name, self.resolution, self.classes, self.bits = name, resolution, classes, bits

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """(images, resolution, resolution, RGB) to (images, classes) probabilities, and novelty."""
        raise NotImplementedError

    def most_novelty(self, false_rejects: float | None) -> float:
        """The novelty above which an image is unfamiliar."""
        if false_rejects is not None:
            raise ShotlabError(
                "This classifier has one fixed test of familiarity, so it takes no rate of false "
                "rejects.\nLeave the option out, or fit again with the default method and models."
            )
        return 0.0

    def stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Its own part of the file's header, and the file's arrays."""
        raise NotImplementedError

    def save(self, path: Path, false_rejects: float | None, bits: int) -> None:
        header, arrays = self.stored()
        shared = {"classes": self.classes.tolist(), "bits": bits, "false_rejects": false_rejects}
        write_arrays(path, "classifier", shared | header, arrays)


def stored_encoder(arrays: dict[str, np.ndarray], name: str, resolution: int) -> Encoder:
    """Takes what `Encoder.packed` gave out of `arrays`."""
    with unpacked(arrays) as folder:
        assert folder
        encoder = model_for(folder, resolution)
    assert isinstance(encoder, Encoder)
    encoder.name = name
    return encoder

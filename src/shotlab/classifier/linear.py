"""The linear classifier: one head on the output of the best of some frozen models."""

import zlib
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from sklearn.preprocessing import normalize
from torch import Tensor
from torch.nn import functional as F

from shotlab.classifier.fitting.familiarity import familiarity
from shotlab.classifier.fitting.measurement import Measurement, measure
from shotlab.classifier.fitting.selection import choose
from shotlab.classifier.network import Labeller, stored_encoder, stored_files, stored_name
from shotlab.classifier.roster import Roster, saved_roster
from shotlab.classifier.training import Fit
from shotlab.inputs.batches import squares
from shotlab.inputs.copies import thumbnails
from shotlab.inputs.crop import Crop
from shotlab.inputs.examples import Examples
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
    """`roster` has the fitted images, if they are known. Its own file holds nothing of them."""

    roster: Roster | None = None
    centre: Tensor
    weight: Tensor
    bias: Tensor
    means: Tensor
    least_cosine: Tensor

    def __init__(
        self,
        encoder: Encoder,
        top: Top,
        classes: np.ndarray,
        head: str,
        bits: int,
        crop: Crop | None,
    ) -> None:
        super().__init__(encoder.name, encoder.resolution, classes, bits, crop)
        self.encoder, self.head = encoder, head
        for name, values in top._asdict().items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32))
        self.eval()

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        features = F.normalize(self.encoder(images))
        logits = F.linear(F.normalize(features - self.centre), self.weight, self.bias)
        return logits.softmax(1), -F.linear(features, self.means, -self.least_cosine).amax(1)

    def stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        header = {
            "model": stored_name(self.encoder),
            "resolution": self.resolution,
            "head": self.head,
        }
        arrays = {name: self.get_buffer(name).cpu().numpy() for name in Top._fields}
        return header | {"method": "linear"}, arrays | stored_files(self.encoder)

    @classmethod
    def restored(cls, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        encoder = stored_encoder(arrays, header["model"], header["resolution"])
        classes, bits = np.array(header["classes"]), header.get("bits", FULL_BITS)
        return cls(
            encoder, Top(**arrays), classes, header["head"], bits, Crop.of(header.get("crop"))
        )

    def save_examples(self, path: Path) -> None:
        """Write the roster. Each image's checksum is the head's, since it keeps no features."""
        if self.roster is not None:
            labels = self.roster.labels
            self.roster.save(path, checksums=np.full(len(labels), self._checksum()), labels=labels)

    def load_examples(self, path: Path) -> None:
        """Take the roster that `save_examples` wrote, if it is this classifier's."""
        if (saved := saved_roster(path)) and saved[1]["checksums"][0] == self._checksum():
            names, labels, small = saved[0]["names"], saved[1]["labels"], saved[1]["thumbnails"]
            groups = np.arange(len(labels))
            self.roster = Roster(self.classes, labels, groups, names, [*map(Path, names)], small)

    def _checksum(self) -> int:
        return zlib.crc32(self.weight.cpu().numpy().tobytes())


class LinearFit(Fit):
    network: LinearNetwork

    def __init__(
        self,
        examples: Examples,
        encoders: Sequence[Encoder],
        bits: int,
        device: str,
        *,
        crop: Crop | None,
        find_duplicates: bool,
    ) -> None:
        self.models = [f"{encoder.name} at {encoder.resolution} px" for encoder in encoders]
        embedded = [_embed(encoder, examples, bits, crop, device) for encoder in encoders]
        self.features = [features for features, _ in embedded]
        super().__init__(Roster.of(examples, embedded[0][1]), embedded, find_duplicates)
        self.choice = choose(self.features, self.data)
        best = self.choice.best
        self.roster = Roster.of(examples, embedded[best.model][1])
        top = Top(*self.choice.head, *familiarity(self.features[best.model], self.data))
        self.network = LinearNetwork(
            encoders[best.model], top, examples.classes, best.head, bits, crop
        )
        self.network.roster = self.roster

    @cached_property
    def measurement(self) -> Measurement:
        return measure(self.features, self.data)

    def similarity(self, row: int) -> np.ndarray:
        points = normalize(self.features[self.choice.best.model] - self.choice.head.centre)
        return points @ points[row]


@torch.no_grad()
def _embed(
    encoder: Encoder, examples: Examples, bits: int, crop: Crop | None, device: str
) -> tuple[np.ndarray, np.ndarray]:
    """The images' features, of length 1, and their thumbnails."""
    features, small = [], []
    encoder.to(device)
    for pixels in squares(encoder.name, examples.sources, encoder.resolution, bits, crop):
        features.append(F.normalize(encoder(pixels.to(device))).cpu())
        small.append(thumbnails(pixels))
    encoder.cpu()
    return torch.cat(features).numpy(), torch.cat(small).numpy()

"""The default classifier as one module."""

import math
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from shotlab.classifier.fitting.familiarity import FALSE_ALARMS
from shotlab.classifier.layered.memory import Memory
from shotlab.classifier.layered.mixing import Mix
from shotlab.classifier.layered.novelty import Usual, most_novelty, most_novelty_by_rank
from shotlab.classifier.layered.patches import bank_of, distances, log_distance
from shotlab.classifier.layered.reader import Reader
from shotlab.classifier.network import Labeller, stored_encoder, stored_files, stored_name
from shotlab.errors import ShotlabError
from shotlab.heads import kernel_mix
from shotlab.inputs.crop import Crop

# Good parts alone never show that an image has no defect.
SUREST = 0.99


class Explanation(NamedTuple):
    """`similarity` is to each labelled image. `heat` is (grid, grid), from 0 to 1."""

    similarity: np.ndarray
    heat: np.ndarray


class LayeredNetwork(Labeller):
    """With `by_rank` its threshold is that of `most_novelty_by_rank`, as it was stored.

    One that was `extended` holds work that no single command repeats.
    """

    by_rank = extended = False
    alpha: Tensor
    centre: Tensor
    weight: Tensor
    focus: Tensor
    means: Tensor
    least_cosine: Tensor
    middle: Tensor
    deviation: Tensor
    bank: Tensor

    def __init__(self, reader: Reader, memory: Memory, mix: Mix, usual: Usual, bits: int) -> None:
        name = " and ".join(encoder.name for encoder in reader.encoders)
        super().__init__(name, reader.resolution, memory.roster.classes, bits, reader.crop)
        self.reader, self.memory, self.mix, self.usual = reader, memory, mix, usual
        bank, self.owners = bank_of(memory.patches, reader.grid**2)
        for key, values in (mix._asdict() | usual._asdict() | {"bank": bank}).items():
            if key in LayeredNetwork.__annotations__:
                self.register_buffer(key, values)
        self.eval()

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        return self.answers(*self.reader(images))

    def answers(self, features: Tensor, patches: Tensor) -> tuple[Tensor, Tensor]:
        return self.judged(features, distances(patches, self.bank))

    def judged(self, features: Tensor, far: Tensor) -> tuple[Tensor, Tensor]:
        """far: (images, patches) distances from the bank.

        One class has no rival to share a probability with. In its place is the share of that
        class's images that would be stranger, were their novelty normal.
        """
        cosines = features[:, : self.reader.sizes[0]] @ self.means.T
        signs = torch.stack([log_distance(far), (self.least_cosine - cosines).amin(1)], 1)
        novelty = ((signs[:, : len(self.middle)] - self.middle) / self.deviation).amax(1)
        if len(self.classes) == 1:
            stranger = (1 - (novelty / math.sqrt(2)).erf()) / 2
            return stranger.clamp(max=SUREST)[:, None], novelty
        return self._probabilities(features), novelty

    def doubt(self, features: Tensor, patches: Tensor) -> Tensor:
        """How much a label would tell of each image, from 0 to 1."""
        if len(self.classes) == 1:
            return 1 - self.answers(features, patches)[0][:, 0]
        return 1 - self._probabilities(features).amax(1)

    def _probabilities(self, features: Tensor) -> Tensor:
        """From the buffers, which are on the module's device."""
        mix = Mix(self.alpha, self.centre, self.weight, self.focus)
        return mix.logits(features, self.reader.sizes).softmax(1)

    def most_novelty(self, false_rejects: float | None) -> float:
        scores, weights = self.usual.scores.numpy(), self.usual.weights.numpy()
        rule = most_novelty_by_rank if self.by_rank else most_novelty
        return rule(scores, weights, false_rejects or FALSE_ALARMS)

    def similarity(self, features: Tensor) -> np.ndarray:
        """The mixed kernel between one image's (1, features) and each labelled image."""
        sizes = self.reader.sizes
        point = kernel_mix.unit_parts(features - self.mix.centre, sizes)
        return (self._points @ (point * kernel_mix.by_feature(self.mix.alpha, sizes))[0]).numpy()

    @torch.no_grad()
    def explain(self, square: np.ndarray, label: int | None, among: np.ndarray) -> Explanation:
        """Where a square is like no patch of the classes other than `label`, or of any class.

        `among` masks the labelled images to compare with. The scale comes from those images, so
        an image with nothing unusual stays cold.
        """
        features, patches = self.reader(torch.tensor(square, device=self.bank.device)[None])
        others = among & (self.memory.roster.labels != label)
        far = distances(patches[0], self.bank[others[self.owners]]).cpu()
        usual, deviation = self.usual.middle[0], self.usual.deviation[0]
        low, high = (
            (usual - deviation).exp(),
            torch.maximum((usual + 2 * deviation).exp(), far.max()),
        )
        if not len(self.usual.rows):
            low, high = far.median(), far.max() + 1e-6
        heat = ((far - low) / (high - low)).clamp(0, 1).view(self.reader.grid, -1)
        return Explanation(self.similarity(features.cpu()), heat.numpy())

    @cached_property
    def _points(self) -> Tensor:
        return kernel_mix.unit_parts(self.memory.features - self.mix.centre, self.reader.sizes)

    def save_examples(self, path: Path) -> None:
        self.memory.save_examples(path)

    def load_examples(self, path: Path) -> None:
        self.memory = self.memory.with_examples(path)

    def stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        encoders = self.reader.encoders
        header = {
            "method": "layers",
            "models": [[stored_name(encoder), encoder.resolution] for encoder in encoders],
            "parts": self.reader.parts,
            "by_rank": self.by_rank,
            "extended": self.extended,
        }
        fitted = self.mix._asdict() | self.usual._asdict()
        arrays = {name: values.numpy() for name, values in fitted.items()} | self.memory.arrays()
        for number, encoder in enumerate(encoders):
            arrays |= {
                f"{number}/{name}": content for name, content in stored_files(encoder).items()
            }
        return header, arrays

    @classmethod
    def restored(cls, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        encoders = []
        for number, (name, resolution) in enumerate(header["models"]):
            keys = [key for key in arrays if key.startswith(f"{number}/")]
            files = {key.partition("/")[2]: arrays.pop(key) for key in keys}
            encoders.append(stored_encoder(files, name, resolution))
        reader = Reader(encoders, Crop.of(header.get("crop")), fast=header.get("fast", False))
        if reader.parts != list(map(tuple, header["parts"])):
            raise ShotlabError(
                "The installed timm or Transformers gives this classifier's models other layers "
                "than it was fitted on.\nFit it again, or install the versions that fitted it."
            )
        arrays.setdefault("focus", np.ones_like(arrays["centre"]))
        mix = Mix(*(torch.from_numpy(arrays[name]) for name in Mix._fields))
        usual = Usual(*(torch.from_numpy(arrays[name]) for name in Usual._fields))
        network = cls(reader, Memory.restored(header, arrays), mix, usual, header["bits"])
        network.by_rank, network.extended = (
            header.get("by_rank", True),
            header.get("extended", False),
        )
        return network

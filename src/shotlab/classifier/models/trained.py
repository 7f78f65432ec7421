"""The pipeline's own models: as frozen encoders, or as learners that adapt to the support."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import safe_open
from torch import Tensor

from shotlab.backbones.pretrained.encoder import WEIGHTS, Encoder
from shotlab.bsmall.classification import AdaptedLearner
from shotlab.bsmall.core.sparse import SparseModel
from shotlab.data.imageset import saved_fingerprint
from shotlab.errors import ShotlabError
from shotlab.evaluation.learner import Learner
from shotlab.metadapt.controllers.modules import ControlledNetwork
from shotlab.metadapt.learners.learners import AdaptiveLearner
from shotlab.metadapt.learners.params import AdaptationParams, FinetuneParams, OracleParams
from shotlab.metadapt.search.network import SearchedNetwork
from shotlab.pretraining.network import Network
from shotlab.storage import read_header

ALTERNATIVE = (
    "The default model takes any classes and any numbers of images, as do the models of the "
    "`pretrain` and `search` stages."
)


class TrainedEncoder(Encoder):
    """A ResNet-12, or a searched network at its fixed α."""

    def __init__(self, name: str, path: Path, resolution: int | None) -> None:
        super().__init__(name, resolution or _trained_resolution(path), {WEIGHTS: path})
        searched = "search" in read_header(path, "model")["configuration"]
        self.network = (SearchedNetwork if searched else Network).load(path).requires_grad_(False)
        self.eval()

    def forward(self, images: Tensor) -> Tensor:
        maps = self.network(images)
        return maps.mean((2, 3)) if self.network.head.pool else maps.flatten(1)


@dataclass(frozen=True)
class TiedModel:
    """A learner that was trained for `way` classes and, if it lists any, for certain `shots`."""

    name: str
    learner: Learner
    resolution: int
    way: int
    shots: list[int]

    def check(self, counts: np.ndarray) -> None:
        """counts: the support's images in each class."""
        low, high = counts.min(), counts.max()
        if len(counts) != self.way or (self.shots and (low != high or low not in self.shots)):
            each = f" of {' or '.join(map(str, self.shots))} images each" if self.shots else ""
            given = low if low == high else f"{low} to {high}"
            raise ShotlabError(
                f"{self.name} was trained for {self.way} classes{each}, and there are "
                f"{len(counts)} classes of {given} each.\n{ALTERNATIVE}"
            )


def has_controllers(path: Path) -> bool:
    return "controllers" in read_header(path, "model")["configuration"]


def controlled(path: Path, resolution: int | None) -> TiedModel:
    """The `flip` method: the controllers set α, and the head also sees the mirrored support."""
    network = ControlledNetwork.load(path)
    adaptation = AdaptationParams(alpha="controllers", flip=True)
    learner = AdaptiveLearner(network, adaptation, FinetuneParams(), OracleParams())
    side = resolution or _trained_resolution(path)
    return TiedModel(str(path), learner, side, network.control.way, network.control.shots)


def meta_learned(path: Path, resolution: int | None) -> TiedModel:
    """MAML or B-SMALL, with inductive batch norm, so that no query affects another."""
    model = SparseModel.load(path)
    if (side := model.architecture.size) is None:
        raise ShotlabError(f"{path} fits sinusoids, and cannot label images.\n{ALTERNATIVE}")
    if resolution not in (None, side):
        raise ShotlabError(f"{path} works only at a resolution of {side}. Leave the option out.")
    learner = AdaptedLearner(model, transductive=False)
    return TiedModel(str(path), learner, side, model.architecture.outputs, [])


def _trained_resolution(path: Path) -> int:
    """A model's file does not hold it, but the data beside it in the project does."""
    for folder in path.absolute().parents[:3]:
        data = folder / "data" / "val.safetensors"
        if data.is_file() and saved_fingerprint(data) == read_header(path, "model")["fingerprint"]:
            with safe_open(data, "numpy") as file:
                return file.get_slice("images").get_shape()[1]
    raise ShotlabError(
        f"{path} is away from its project's data, which shows the size of its images.\n"
        "Give that size as --resolution: it is `size` under its data set in params.yaml."
    )

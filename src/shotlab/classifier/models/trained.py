"""The pipeline's own models: as frozen encoders, or as learners that adapt to the support."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import safe_open
from torch import Tensor

from shotlab.core.storage import read_header
from shotlab.data.imageset import saved_fingerprint
from shotlab.errors import ShotlabError
from shotlab.evaluation.learner import Learner
from shotlab.methods.baselines.network import FixedLearner
from shotlab.methods.bsmall.core.sparse import SparseModel
from shotlab.methods.bsmall.learners import AdaptedLearner
from shotlab.methods.catalogue.network import CatalogueNetwork
from shotlab.methods.metadapt.controllers.modules import ControlledNetwork
from shotlab.methods.metadapt.learners.learners import AdaptiveLearner
from shotlab.methods.metadapt.learners.params import AdaptationParams, FinetuneParams, OracleParams
from shotlab.methods.plugins.controllers import PluginControlled
from shotlab.methods.plugins.networks import PluginNetwork
from shotlab.methods.stored import network_class
from shotlab.models.network import Network
from shotlab.models.pretrained.encoder import WEIGHTS, Encoder

# The SVM's work grows with the classes, times the cube of this.
MAX_SUPPORT = 500
ALTERNATIVE = (
    "The default model takes any classes and any numbers of images, as do the models of the "
    "`pretrain`, `search` and `best` stages."
)


class TrainedEncoder(Encoder):
    """A pre-trained network, or a searched one at its fixed α."""

    def __init__(self, name: str, path: Path, resolution: int | None) -> None:
        super().__init__(name, resolution or _trained_resolution(path), {WEIGHTS: path})
        self.network = _network(path, self.resolution).requires_grad_(False)
        self.eval()

    def forward(self, images: Tensor) -> Tensor:
        maps = self.network(images)
        return maps.mean((2, 3)) if self.network.head.pool else maps.flatten(1)


@dataclass(frozen=True)
class TiedModel:
    """A learner that fits itself to a support. It may need `way` classes, and certain `shots`."""

    name: str
    learner: Learner
    resolution: int
    way: int | None
    shots: list[int]
    max_support: int | None = None

    def check(self, counts: np.ndarray) -> None:
        """counts: the support's images in each class."""
        low, high = counts.min(), counts.max()
        if self.max_support and counts.sum() > self.max_support:
            raise ShotlabError(
                f"{self.name} adapts to at most {self.max_support} images, and there are "
                f"{counts.sum()}.\n{ALTERNATIVE}"
            )
        if self.way not in (None, len(counts)) or (
            self.shots and (low != high or low not in self.shots)
        ):
            each = f" of {' or '.join(map(str, self.shots))} images each" if self.shots else ""
            given = low if low == high else f"{low} to {high}"
            raise ShotlabError(
                f"{self.name} was trained for {self.way} classes{each}, and there are "
                f"{len(counts)} classes of {given} each.\n{ALTERNATIVE}"
            )


def adapts(path: Path) -> bool:
    return issubclass(network_class(path), ControlledNetwork | PluginNetwork | CatalogueNetwork)


def adaptive(path: Path, resolution: int | None) -> TiedModel:
    """A plug-in as it was scored. The paper's controllers are the `flip` method."""
    side = resolution or _trained_resolution(path)
    if (network := _network(path, side)).transductive:
        raise ShotlabError(
            f"{path} is transductive, so an image's label would depend on the others."
        )
    if not isinstance(network, ControlledNetwork):
        return TiedModel(str(path), FixedLearner(network), side, None, [], MAX_SUPPORT)
    papers = not isinstance(network, PluginControlled)
    adaptation = AdaptationParams(alpha="controllers", flip=papers)
    learner = AdaptiveLearner(network, adaptation, FinetuneParams(), OracleParams())
    if papers:
        return TiedModel(str(path), learner, side, network.control.way, network.control.shots)
    return TiedModel(str(path), learner, side, None, [], MAX_SUPPORT)


def meta_learned(path: Path, resolution: int | None) -> TiedModel:
    """MAML or B-SMALL, with inductive batch norm, so that no query affects another."""
    model = SparseModel.load(path)
    if (side := model.architecture.size) is None:
        raise ShotlabError(f"{path} fits sinusoids, and cannot label images.\n{ALTERNATIVE}")
    if resolution not in (None, side):
        raise ShotlabError(f"{path} works only at a resolution of {side}. Leave the option out.")
    learner = AdaptedLearner(model, transductive=False)
    return TiedModel(str(path), learner, side, model.architecture.outputs, [])


def _network(path: Path, side: int) -> Network:
    network = network_class(path).load(path)
    if network.hub and side != (own := network.hub.encoder.resolution):
        raise ShotlabError(f"{path} works only at a resolution of {own}. Leave the option out.")
    return network


def _trained_resolution(path: Path) -> int:
    """Where a model's file does not hold it, the data beside it in the project does."""
    if size := read_header(path, "model").get("size"):
        return size
    for folder in path.absolute().parents[:3]:
        data = folder / "data" / "val.safetensors"
        if data.is_file() and saved_fingerprint(data) == read_header(path, "model")["fingerprint"]:
            with safe_open(data, "numpy") as file:
                return file.get_slice("images").get_shape()[1]
    raise ShotlabError(
        f"{path} is away from its project's data, which shows the size of its images.\n"
        "Give that size as --resolution: it is `size` under its data set in params.yaml."
    )

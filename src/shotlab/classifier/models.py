"""What a `--model` is to the classifier: a frozen encoder, or a learner that adapts by itself."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
from safetensors import safe_open
from torch import Tensor

from shotlab.core.storage import read_header
from shotlab.data.imageset import saved_fingerprint
from shotlab.errors import ShotlabError
from shotlab.models.learner import Learner
from shotlab.models.loading import file_of_model, load_model
from shotlab.models.pretrained.encoder import WEIGHTS, Encoder

# The SVM's work grows with the classes, times the cube of this.
MAX_SUPPORT = 500
ALTERNATIVE = (
    "The default model takes any classes and any numbers of images, as do the models of the "
    "`pretrain`, `search` and `best` stages."
)


class TrainedEncoder(Encoder):
    """A network that the pipeline trained. A searched one has its fixed α."""

    def __init__(self, network: Learner, path: Path, resolution: int) -> None:
        super().__init__(_short(path), resolution, {WEIGHTS: path})
        self.network = network.requires_grad_(False)
        self.eval()

    def forward(self, images: Tensor) -> Tensor:
        return self.network.vectors(self.network(images))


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


def model_for(model: str | PathLike[str], resolution: int | None) -> Encoder | TiedModel:
    """Whatever `load_model` opens, in the form that the classifier uses."""
    learner, path = load_model(model, resolution), file_of_model(model)
    if isinstance(learner.stem, Encoder):
        return learner.stem
    # Late, since a classifier of Hub models starts sooner without them.
    from shotlab.evaluation.params import AdaptationParams, FinetuneParams, OracleParams
    from shotlab.methods.bsmall.learners import AdaptedLearner
    from shotlab.methods.metadapt.controllers import ControlledNetwork
    from shotlab.methods.metadapt.learner import AdaptiveLearner

    side = learner.resolution or _trained_resolution(path)
    if isinstance(learner, AdaptedLearner):
        return TiedModel(str(path), learner, side, learner.model.architecture.outputs, [])
    if not learner.adapts:
        return TrainedEncoder(learner, path, side)
    if learner.transductive:
        raise ShotlabError(
            f"{path} is transductive, so an image's label would depend on the others."
        )
    if isinstance(network := learner, ControlledNetwork):
        # The paper's controllers are used as the `flip` method, and a plug-in's as they are scored.
        papers = type(network) is ControlledNetwork
        adaptation = AdaptationParams(alpha="controllers", flip=papers)
        learner = AdaptiveLearner(network, adaptation, FinetuneParams(), OracleParams())
        if papers:
            return TiedModel(str(path), learner, side, network.control.way, network.control.shots)
    return TiedModel(str(path), learner, side, None, [], MAX_SUPPORT)


def _short(path: Path) -> str:
    """The path from the profile on, which tells a lab's models apart and names no user's folder."""
    _, found, below = path.as_posix().rpartition("artifacts/")
    return below if found else Path(path.parent.name, path.name).as_posix()


def _trained_resolution(path: Path) -> int:
    """The side of a model's images, from the data beside it, where its file does not hold that."""
    for folder in path.absolute().parents[:3]:
        data = folder / "data" / "val.safetensors"
        if data.is_file() and saved_fingerprint(data) == read_header(path, "model")["fingerprint"]:
            with safe_open(data, "numpy") as file:
                return file.get_slice("images").get_shape()[1]
    raise ShotlabError(
        f"{path} is away from its project's data, which shows the size of its images.\n"
        "Give that size as --resolution: it is `size` under its data set in params.yaml."
    )

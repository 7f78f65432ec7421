"""`shotlab.load`: a trained or a pretrained model, as a module that gives features."""

from os import PathLike
from pathlib import Path

from torch import Tensor, nn
from torch.nn import functional as F

from shotlab.api.layout import check_images, to_stored
from shotlab.classifier.models.loading import HUB_NAME
from shotlab.core.storage import kind_of, read_header
from shotlab.errors import ShotlabError
from shotlab.methods.stored import network_class
from shotlab.models.network import Network
from shotlab.models.pretrained import hub
from shotlab.models.pretrained.encoder import CONFIG, WEIGHTS, check_resolution


class Model(nn.Module):
    """Maps (images, RGB, height, width), from 0 to 1, to (images, features).

    Images are first resized to `resolution`, if the model has one.
    """

    def __init__(self, inner: nn.Module, resolution: int | None) -> None:
        super().__init__()
        self.inner, self.resolution = inner, resolution

    def forward(self, images: Tensor) -> Tensor:
        output = self.unpooled(images)
        if isinstance(self.inner, Network):
            return self.inner.head.rows(output[None])[0].flatten(1)
        return output

    def unpooled(self, images: Tensor) -> Tensor:
        """What a trained network's own head takes."""
        check_images(images)
        images = images.to(next(self.parameters()))
        if self.resolution and images.shape[2:] != (side := (self.resolution,) * 2):
            images = F.interpolate(images, side, mode="bilinear", antialias=True)
        return self.inner(to_stored(images))


def load(model: str | PathLike[str], *, resolution: int | None = None) -> Model:
    """A model that the pipeline trained (its file or folder), or a Hub model's name or folder.

    It is on the CPU, in evaluation mode. `resolution` defaults to the one that it was trained at.
    """
    check_resolution(resolution)
    name, path = str(model), Path(model).expanduser()
    if (path / CONFIG).is_file():
        encoder = hub.pretrained(path.resolve().name, path.resolve(), resolution)
    elif path.exists():
        return _trained(path / WEIGHTS if path.is_dir() else path, resolution)
    elif isinstance(model, str) and HUB_NAME.fullmatch(name):
        encoder = hub.pretrained(name, hub.download(name), resolution)
    else:
        raise ShotlabError(
            f"There is no model at {name}. Give a file, a folder, or a Hub name as OWNER/MODEL."
        )
    return Model(encoder, encoder.resolution).eval()


def _trained(path: Path, resolution: int | None) -> Model:
    if (kind := kind_of(path)) != "model":
        readers = {
            "sparse": "It has no features: open it with shotlab.bsmall.export.SparseModel.load.",
            "classifier": "It has its own classes: use shotlab.classifier.Classifier.load.",
        }
        advice = "Give a training stage's folder, such as artifacts/demo/glyphs/seed-0/pretrain."
        raise ShotlabError(f"{path} is not a stored network. {readers.get(str(kind), advice)}")
    network, size = network_class(path).load(path), read_header(path, "model").get("size")
    if network.hub and resolution not in (None, size):
        raise ShotlabError(f"{path} works only at a resolution of {size}. Leave the option out.")
    return Model(network, resolution or size).eval()

"""What every fitted classifier is to `predict`, and how a file holds its frozen models."""

import json
import tempfile
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

import numpy as np
from torch import Tensor, nn

from shotlab.classifier.fitting.measurement import Accuracy
from shotlab.classifier.models import model_for
from shotlab.classifier.plain_models import plain_encoder
from shotlab.core.storage import read_arrays, write_arrays
from shotlab.errors import ShotlabError
from shotlab.inputs.crop import Crop
from shotlab.models.pretrained.encoder import CONFIG, Encoder, unpacked


class Labeller(nn.Module):
    """It reads each image's `crop` as a square of side `resolution`, at `bits` of 16.

    `estimate` is the balanced accuracy that cross-validation gave, if it has been measured.
    """

    estimate: Accuracy | None = None
    has_novelty = True

    def __init__(
        self, name: str, resolution: int, classes: np.ndarray, bits: int, crop: Crop | None
    ) -> None:
        super().__init__()
        self.crop = crop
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

    def save_examples(self, path: Path) -> None:
        """Write what is kept out of its own file: the images' names, places and thumbnails."""
        raise NotImplementedError

    def load_examples(self, path: Path) -> None:
        """Take what `save_examples` wrote, as far as it is this classifier's."""
        raise NotImplementedError

    def save(self, path: Path, options: dict[str, Any]) -> None:
        """options: those of `Classifier` that are stored and that the network does not know."""
        header, arrays = self.stored()
        shared = {"classes": self.classes.tolist(), "crop": self.crop, "estimate": self.estimate}
        write_arrays(path, "classifier", shared | options | header, arrays)


def stored_name(encoder: Encoder) -> str:
    """A model that was given as a file is named by no more than the file and its folder."""
    is_file = encoder.name.endswith(".safetensors")
    return "/".join(encoder.name.split("/")[-2:]) if is_file else encoder.name


def stored_files(encoder: Encoder) -> dict[str, np.ndarray]:
    """What `Encoder.packed` gives, less the full paths that its settings may hold.

    A Hub model's folder can name the place that it was saved from, and a pipeline model its stem.
    """
    if CONFIG in encoder.files:
        return _clean_settings(encoder.packed())
    ((name, content),) = encoder.packed().items()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        (path := Path(folder, "model")).write_bytes(content.data)
        header, arrays = read_arrays(path, "model")
        write_arrays(path, "model", _without_paths(header), _clean_settings(arrays))
        return {name: np.fromfile(path, np.uint8)}


def stored_encoder(arrays: dict[str, np.ndarray], name: str, resolution: int) -> Encoder:
    """Takes what `Encoder.packed` gave out of `arrays`."""
    with unpacked(arrays) as folder:
        assert folder
        encoder = plain_encoder(name, folder, resolution) or model_for(folder, resolution)
    assert isinstance(encoder, Encoder)
    encoder.name = name
    return encoder


def _clean_settings(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The arrays that are JSON files lose their full paths. One that has none keeps its bytes."""
    found = {name: json.loads(x.tobytes()) for name, x in arrays.items() if name.endswith(".json")}
    return arrays | {
        name: np.frombuffer(json.dumps(clean).encode(), np.uint8)
        for name, settings in found.items()
        if (clean := _without_paths(settings)) != settings
    }


def _without_paths(value: Any) -> Any:
    """JSON in which each full path, of any system, is cut to its last name."""
    match value:
        case dict():
            return {key: _without_paths(one) for key, one in value.items()}
        case list():
            return [_without_paths(one) for one in value]
        case str() if PurePosixPath(value).is_absolute() or PureWindowsPath(value).is_absolute():
            return PureWindowsPath(value).name or value
    return value

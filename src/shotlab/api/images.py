"""The images of a benchmark: a data set's split, a project's copy of one, a folder, or tensors."""

from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from shotlab.api.layout import check_images, to_stored
from shotlab.core.storage import read_header
from shotlab.data.imageset import ImageSet, fingerprint
from shotlab.datasets.table import DATASETS, load_dataset
from shotlab.errors import ShotlabError
from shotlab.inputs.batches import found_bits, squares
from shotlab.inputs.examples import LAB_LIMITS, Examples

# The side at which each is usually scored. Anything else gets `USUAL_SIZE`.
SIZES = {"glyphs": 16, "symbols": 16, "omniglot": 28, "fc100": 32, "cifar_fs": 32}
USUAL_SIZE = 84

Source = str | PathLike[str] | tuple[Tensor, Any]


class Images(NamedTuple):
    dataset: str
    fingerprint: str
    split: ImageSet


def images_of(source: Source, split: str, size: int | None, raw: Path) -> Images:
    if isinstance(source, tuple) and len(source) == 2:
        return _as_they_are(_from_tensors(*source), size)
    if not isinstance(source, str | PathLike):
        raise ShotlabError(
            "A benchmark takes a data set's name, a folder, or the pair (images, labels); "
            f"got a {type(source).__name__}."
        )
    if isinstance(source, str) and source in DATASETS:
        splits, whole = _dataset(source, raw.resolve(), size or SIZES.get(source, USUAL_SIZE))
        return Images(source, whole, splits[split])
    if not (path := Path(source).expanduser()).exists():
        raise ShotlabError(
            f'There is no data set or folder "{source}". Give a folder of classes, or one of '
            f"{', '.join(DATASETS)}."
        )
    if (file := path / f"{split}.safetensors").is_file():
        header = read_header(file, "images")
        stored = Images(header["dataset"], header["fingerprint"], ImageSet.load(file))
        return _as_they_are(stored, size)
    return _from_files(path, size or USUAL_SIZE)


# A second shot or split of the same data set then reads nothing.
_dataset = lru_cache(maxsize=1)(load_dataset)


def _as_they_are(images: Images, size: int | None) -> Images:
    if size and (own := images.split.images.shape[1:3]) != (size, size):
        raise ShotlabError(f"These images are {own[0]}×{own[1]}, and stay so. Leave `size` out.")
    return images


def _from_files(path: Path, size: int) -> Images:
    examples = Examples.at(path, LAB_LIMITS)
    pixels = [*squares("Reading", examples.sources, size, found_bits(examples.sources))]
    names = examples.classes[examples.labels]
    return _grouped(path.resolve().stem, torch.cat(pixels).numpy(), names)


def _from_tensors(images: Tensor, labels: Any) -> Images:
    check_images(images)
    if (top := float(images.max())) < 1.5 / 255:  # One batch may be black, but no whole data set.
        raise ShotlabError(f"No pixel is above {top:.3g}. Were they divided by 255 twice?")
    names = np.asarray(labels.tolist() if isinstance(labels, Tensor) else labels)
    if names.shape != images.shape[:1]:
        raise ShotlabError(
            f"There are {len(images)} images, and the labels are {names.shape}. Give one each."
        )
    pixels = to_stored(images.detach().cpu().float().clamp(0, 1)).round().byte()
    return _grouped("images", pixels.numpy(), names.astype(str))


def _grouped(dataset: str, pixels: np.ndarray, names: np.ndarray) -> Images:
    classes = {str(name): list(pixels[names == name]) for name in np.unique(names)}
    return Images(dataset, fingerprint(classes), ImageSet.from_classes(classes))

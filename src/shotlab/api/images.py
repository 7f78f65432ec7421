"""The images of a benchmark: a data set's split, a project's copy of one, or a user's own."""

from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor
from torch.utils.data import Dataset

from shotlab.api.layout import check_images, to_stored
from shotlab.core.storage import read_header
from shotlab.data.imageset import ImageSet, by_class, fingerprint
from shotlab.datasets.table import DATASETS, load_dataset
from shotlab.errors import ShotlabError
from shotlab.inputs.batches import read_squares
from shotlab.inputs.copies import copies_among, with_copies
from shotlab.inputs.examples import LAB_LIMITS, Examples, checked_labels, column, group_numbers
from shotlab.inputs.given import dataset_examples, is_dataset

# The side at which each is usually scored. Anything else gets `USUAL_SIZE`.
SIZES = {"glyphs": 16, "symbols": 16, "omniglot": 28, "fc100": 32, "cifar_fs": 32}
USUAL_SIZE = 84

Source = str | PathLike[str] | Dataset | tuple[Tensor, Any] | tuple[Tensor, Any, Any]


class Images(NamedTuple):
    dataset: str
    fingerprint: str
    split: ImageSet


def images_of(source: Source, split: str, size: int | None, raw: Path) -> Images:
    if isinstance(source, tuple) and len(source) in (2, 3):
        return _as_they_are(_from_tensors(*source), size)
    if is_dataset(source):
        return _from_dataset(source, size)
    if not isinstance(source, str | PathLike):
        raise ShotlabError(
            "A benchmark takes a data set's name, a folder, a torch Dataset, or the pair "
            f"(images, labels); got a {type(source).__name__}."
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
    examples = Examples.at(path, LAB_LIMITS, [split])
    return _read(path.resolve().stem, examples, size or USUAL_SIZE)


# A second shot or split of the same data set then reads nothing.
_dataset = lru_cache(maxsize=1)(load_dataset)


def _as_they_are(images: Images, size: int | None) -> Images:
    if size and (own := images.split.images.shape[1:3]) != (size, size):
        raise ShotlabError(f"These images are {own[0]}×{own[1]}, and stay so. Leave `size` out.")
    return images


def _read(dataset: str, examples: Examples, size: int) -> Images:
    pixels = read_squares(examples.sources, size)
    names = examples.classes[examples.labels].astype(str)
    return _grouped(dataset, pixels, names, examples.groups)


def _from_dataset(dataset: Any, size: int | None) -> Images:
    """Square tensors of one size keep it, unless another is asked for."""
    examples = dataset_examples(dataset, LAB_LIMITS)
    shapes = {x.shape[-2:] if isinstance(x, Tensor) else () for x in examples.sources}
    sides = {side for shape in shapes for side in shape}
    own = sides.pop() if len(shapes) == len(sides) == 1 else USUAL_SIZE
    images = _read("images", examples, size or own)
    _check_brightness(images.split.images.max() / 255)
    return images


def _from_tensors(images: Tensor, labels: Any, groups: Any = None) -> Images:
    check_images(images)
    _check_brightness(float(images.max()))
    names = np.array(checked_labels(labels, len(images))).astype(str)
    together = [None] * len(images) if groups is None else column(groups, "groups", len(images))
    pixels = to_stored(images.detach().cpu().float().clamp(0, 1)).round().byte()
    return _grouped("images", pixels.numpy(), names, group_numbers(together))


def _check_brightness(top: float) -> None:
    """One batch may be black, but no whole data set."""
    if top < 1.5 / 255:
        raise ShotlabError(f"No pixel is above {top:.3g}. Were they divided by 255 twice?")


def _grouped(dataset: str, pixels: np.ndarray, names: np.ndarray, groups: np.ndarray) -> Images:
    labels = np.unique(names, return_inverse=True)[1]
    classes = by_class(pixels, names, with_copies(groups, copies_among(pixels, labels), labels))
    return Images(dataset, fingerprint(*classes), ImageSet.from_classes(*classes))

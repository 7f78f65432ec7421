"""What Python's callers may pass as images, and as labelled images."""

from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from torch.utils.data import ConcatDataset, DataLoader, Dataset, IterableDataset, Subset

from shotlab.errors import ShotlabError
from shotlab.inputs.examples import LIMITS, Examples, Limits, limited, sources
from shotlab.inputs.images import Source
from shotlab.inputs.names import tidy

ONE_CLASS_OR_MORE = LIMITS._replace(fewest_classes=1)
Content = bytes | bytearray | memoryview
IMAGE_KEYS, LABEL_KEYS = ("image", "img", "pixel_values"), ("label", "labels", "target")


def given_images(images: Any) -> Iterator[Source]:
    """One image or any number. Bytes and open files are image files, and are not yet decoded."""
    if is_dataset(images):
        images = (image for image, _ in _pairs(images))
    if isinstance(images, Content) or hasattr(images, "read"):
        images = [images]
    if isinstance(images, str | PathLike) or getattr(images, "ndim", 1) > 1:
        return sources(images)
    return sources(map(_as_source, images) if hasattr(images, "__iter__") else [images])


def given_examples(
    X: Any, y: Any = None, groups: Any = None, *, held_out: bool = False
) -> Examples:
    """Labelled images, from images and labels, or from a folder, a CSV or a `Dataset` alone.

    Of splits it takes the training one or, if `held_out`, the test or else the validation one.
    A folder of nothing but images is one class, named after the folder.
    """
    if y is not None:
        return Examples.of(given_images(X), y, groups, ONE_CLASS_OR_MORE)
    if is_dataset(X):
        return dataset_examples(X, ONE_CLASS_OR_MORE, groups)
    if not isinstance(X, str | PathLike) or groups is not None:
        raise ShotlabError(
            "Give a folder of classes, a CSV or a torch Dataset alone, or images with labels."
        )
    wanted = ("test", "val") if held_out else ("train",)
    return Examples.at(Path(X), ONE_CLASS_OR_MORE, wanted)


def is_dataset(thing: Any) -> bool:
    if isinstance(thing, DataLoader):
        raise ShotlabError("That is a DataLoader. Give its `dataset`.")
    return isinstance(thing, Dataset)


def dataset_examples(dataset: Any, limits: Limits, groups: Any = None) -> Examples:
    """The (image, label) items of a torch `Dataset`."""
    sized = hasattr(dataset, "__len__")
    limited(range(len(dataset) if sized else 0), limits)
    pairs = limited(_pairs(dataset), limits)
    if not pairs or all(label is None for _, label in pairs):
        raise ShotlabError(
            "The Dataset gives no labelled images. Each item must be (image, label), or a dict "
            'with "image" and "label".'
        )
    images, labels = zip(*pairs, strict=True)
    return Examples.of(given_images(images), labels, groups, limits)


def _pairs(dataset: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(dataset, IterableDataset):
        return map(_pair, dataset)
    if not hasattr(dataset, "__len__"):
        raise ShotlabError("The Dataset has no length. Give it a `__len__` method.")
    return (_pair_at(dataset, index) for index in range(len(dataset)))


def _pair_at(dataset: Any, index: int) -> tuple[Any, Any]:
    """torchvision's sets name their classes. An `ImageFolder`'s files are read as any others."""
    if type(dataset) is Subset:
        return _pair_at(dataset.dataset, int(dataset.indices[index]))
    if type(dataset) is ConcatDataset:
        part = int(np.searchsorted(ends := dataset.cumulative_sizes, index, "right"))
        return _pair_at(dataset.datasets[part], index - [0, *ends][part])
    torchvisions = type(dataset).__module__.startswith("torchvision.")
    if type(dataset).__name__ == "ImageFolder" and torchvisions and _untransformed(dataset):
        image, label = dataset.samples[index]
    else:
        image, label = _pair(dataset[index])
    if torchvisions and hasattr(dataset, "classes") and dataset.target_transform is None:
        name = dataset.classes[label] if isinstance(label, int) else None
        label = tidy(name) if isinstance(name, str) else label
    return image, label


def _untransformed(folder: Any) -> bool:
    plain = getattr(folder.loader, "__name__", "") == "default_loader"
    return plain and folder.transform is None and folder.target_transform is None


def _pair(item: Any) -> tuple[Any, Any]:
    """An item's image, and its label or None."""
    if isinstance(item, Mapping):
        item = [
            next((item[k] for k in keys if k in item), None) for keys in (IMAGE_KEYS, LABEL_KEYS)
        ]
    if not isinstance(item, tuple | list):
        return item, None
    return item[0], item[1] if len(item) > 1 else None


def _as_source(image: Any) -> Any:
    if hasattr(image, "read"):
        try:
            image = image.read()
        except ValueError:  # It is closed, or its bytes are no text.
            image = None
        if not isinstance(image, Content):
            raise ShotlabError('An image\'s file must be open, in binary mode: `open(path, "rb")`.')
    return np.frombuffer(image, np.uint8) if isinstance(image, Content) else image

"""What Python's callers may pass as images, and as labelled images."""

import logging
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from shotlab.errors import ShotlabError, unopenable
from shotlab.inputs.examples import LIMITS, Examples, sources
from shotlab.inputs.files import image_files, is_content
from shotlab.inputs.images import Source
from shotlab.inputs.table import tidy

log = logging.getLogger(__name__)

ONE_CLASS_OR_MORE = LIMITS._replace(fewest_classes=1)
Content = bytes | bytearray | memoryview


def given_images(images: Any) -> Iterator[Source]:
    """One image or any number. Bytes and open files are image files, and are not yet decoded."""
    if isinstance(images, Content) or hasattr(images, "read"):
        images = [images]
    if isinstance(images, str | PathLike) or getattr(images, "ndim", 1) > 1:
        return sources(images)
    return sources(map(_as_source, images) if hasattr(images, "__iter__") else [images])


def given_examples(X: Any, y: Any = None, groups: Any = None, only: Any = None) -> Examples:
    """`X` alone is a folder of classes, a CSV, or a folder of one class's images.

    That class is `only` or, failing that, named after the folder.
    """
    if y is not None:
        return Examples.of(given_images(X), y, groups, ONE_CLASS_OR_MORE)
    if not isinstance(X, str | PathLike) or groups is not None:
        raise ShotlabError("Give a folder of classes or a CSV alone, or images with labels.")
    if images := _one_class(path := Path(X)):
        labels = [tidy(path.resolve().name) if only is None else only] * len(images)
        log.warning('%s has no folders of classes, so all its images are "%s".', path, labels[0])
        return Examples.of(images, labels, None, ONE_CLASS_OR_MORE)
    return Examples.at(path, ONE_CLASS_OR_MORE)


def _one_class(path: Path) -> list[Path]:
    """The images of a folder that has no folders of classes."""
    try:
        if not path.is_dir() or any(
            one.is_dir() and is_content(one.name) for one in path.iterdir()
        ):
            return []
    except OSError as error:
        raise unopenable(error) from None
    return list(image_files(path))


def _as_source(image: Any) -> Any:
    if hasattr(image, "read"):
        try:
            image = image.read()
        except ValueError:  # It is closed, or its bytes are no text.
            image = None
        if not isinstance(image, Content):
            raise ShotlabError('An image\'s file must be open, in binary mode: `open(path, "rb")`.')
    return np.frombuffer(image, np.uint8) if isinstance(image, Content) else image

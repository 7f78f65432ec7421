"""Labelled images: from class folders, from a CSV, or given in Python."""

import logging
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from PIL import Image
from torch import Tensor

from shotlab.errors import ShotlabError, unopenable
from shotlab.inputs.files import image_files, is_content, is_image, two_labels
from shotlab.inputs.images import Source, UnreadableError, opened, refuse
from shotlab.inputs.table import Row, read_table, tidy

log = logging.getLogger(__name__)


class Limits(NamedTuple):
    images: int
    classes: int
    fewest_classes: int = 2


# For a classifier, and for episodes.
LIMITS = Limits(images=10_000, classes=500)
LAB_LIMITS = Limits(images=100_000, classes=5_000)


@dataclass(frozen=True)
class Examples:
    """`labels` index `classes`. Images with the same number in `groups` belong together."""

    sources: list[Source]
    classes: np.ndarray
    labels: np.ndarray
    groups: np.ndarray

    @classmethod
    def at(cls, path: Path, limits: Limits = LIMITS) -> Self:
        """A folder with one folder a class, or a CSV."""
        if not path.exists():
            raise ShotlabError(f"{path} does not exist. Give a folder of classes, or a CSV.")
        try:
            rows = sorted(
                _limited(_class_folders(path) if path.is_dir() else read_table(path), limits)
            )
        except OSError as error:
            raise unopenable(error) from None
        if not rows:
            raise ShotlabError(f"{path} holds no class. Give each class a folder, or list images.")
        paths, labels, groups = zip(*rows, strict=True)
        return cls.of(paths, labels, groups, limits)

    @classmethod
    def of(cls, images: Any, labels: Any, groups: Any = None, limits: Limits = LIMITS) -> Self:
        """An image whose group is None or empty stands alone."""
        given = _limited(sources(images), limits)
        names = _column(labels, "labels", len(given))
        if names.isna().any() or names.map(lambda name: isinstance(name, str)).nunique() > 1:
            raise ShotlabError("Every image needs a label, and all must be text or all numbers.")
        classes, numbers = np.unique(names.tolist(), return_inverse=True)
        if len(classes) < limits.fewest_classes:
            found = f'one class, "{classes[0]}"' if len(classes) else "no class"
            raise ShotlabError(f"There is {found}. A classifier needs two or more.")
        if len(classes) > limits.classes:
            raise ShotlabError(f"There are {len(classes)} classes. The limit is {limits.classes}.")
        together = _column([""] * len(given) if groups is None else groups, "groups", len(given))
        codes = together.mask(together == "").factorize()[0]
        alone = len(given) + np.arange(len(given))
        _warn_of_near_names("Classes", names)
        _warn_of_near_names("Groups", together)
        _check_headers(given)
        if fault := two_labels(p for p in zip(given, names, strict=True) if isinstance(p[0], Path)):
            raise ShotlabError(fault)
        return cls(given, classes, numbers, np.where(codes < 0, alone, codes))

    def name(self, number: int) -> str:
        source = self.sources[number]
        return str(source) if isinstance(source, Path) else f"image {number}"


def sources(images: Any) -> Iterator[Source]:
    """One image or any number. An array is a batch if it has four axes."""
    pixels = isinstance(images, Tensor | np.ndarray) and images.ndim in (2, 3)
    for image in [images] if pixels or isinstance(images, str | PathLike | Image.Image) else images:
        if isinstance(image, str | PathLike):
            if (image := Path(image)).is_dir():
                raise ShotlabError(f"{image} is a folder. Pass `image_files(folder)` in its place.")
        elif not isinstance(image, Image.Image | Tensor | np.ndarray):
            raise ShotlabError(f"An image is a path, a PIL image or a tensor; got {type(image)}.")
        yield image


def _class_folders(root: Path) -> Iterator[Row]:
    entries = [entry for entry in sorted(root.iterdir()) if is_content(entry.name)]
    for folder in filter(Path.is_dir, entries):
        path = None
        for path in image_files(folder):
            yield Row(path, tidy(folder.name), "")
        if path is None:
            raise ShotlabError(f'Class "{folder.name}" has no image. Add some, or remove {folder}.')
    if loose := [entry for entry in entries if not entry.is_dir() and is_image(entry)]:
        log.warning("Left out %d image(s) in no class's folder, such as %s.", len(loose), loose[0])


def _limited(items: Iterable[Any], limits: Limits) -> list[Any]:
    if len(taken := list(islice(items, limits.images + 1))) > limits.images:
        raise ShotlabError(
            f"The limit is {limits.images:,} labelled images. Give a sample of them."
        )
    return taken


def _column(values: Any, what: str, count: int) -> pd.Series:
    items = [value.tolist() if hasattr(value, "tolist") else value for value in values]
    if len(items) != count or any(isinstance(item, list | tuple) for item in items):
        raise ShotlabError(f"There are {count} images and {len(items)} {what}. Give one each.")
    return pd.Series(items, dtype=object)


def _warn_of_near_names(what: str, names: Iterable[object]) -> None:
    first: dict[str, str] = {}
    for name in sorted({name for name in names if isinstance(name, str) and name}):
        if (other := first.setdefault(_plainest(name), name)) != name:
            log.warning(
                '%s "%s" and "%s" differ only in case, punctuation or the form of their letters, '
                "and stay apart. If they are one, give them one spelling.",
                *(what, other, name),
            )


def _plainest(name: str) -> str:
    """Without case, wide or invisible letters, and stops. Signs and decimal points still count."""
    letters = unicodedata.normalize("NFKC", name).casefold()
    visible = "".join(letter for letter in letters if unicodedata.category(letter) != "Cf")
    return re.sub(r"[.,;:。、](?!\d)|[\s_]", "", visible)


def _check_headers(images: list[Source]) -> None:
    """Most faults show here, before any model is loaded."""
    faults = []
    for image in images:
        try:
            with opened(image):
                pass
        except UnreadableError as fault:
            faults.append(fault)
    refuse(faults)

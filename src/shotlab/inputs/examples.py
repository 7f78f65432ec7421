"""Labelled images: from a folder, from a table, or given in Python."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from PIL import Image

from shotlab.errors import ShotlabError, unopenable
from shotlab.inputs.files import two_labels
from shotlab.inputs.folders import LAYOUTS, chosen_splits, folder_rows
from shotlab.inputs.images import Source, UnreadableError, opened, refuse
from shotlab.inputs.names import NO_VALUE, tidy, warn_of_near_names
from shotlab.inputs.table import Row, read_table

log = logging.getLogger(__name__)

# Roboflow names each augmented copy after the photo that it was made from.
EXPORTED = re.compile(r"(.+)\.rf\.[0-9A-Za-z]+")


class Limits(NamedTuple):
    images: int
    classes: int
    fewest_classes: int = 2


# For a classifier, and for episodes.
LIMITS = Limits(images=10_000, classes=500)
LAB_LIMITS = Limits(images=100_000, classes=5_000)


@dataclass(frozen=True)
class Examples:
    """`labels` index `classes`. Images with the same number in `groups` belong together.

    `splits` has the split that each image came in, or "", if they came from a folder or a table.
    """

    sources: list[Source]
    classes: np.ndarray
    labels: np.ndarray
    groups: np.ndarray
    splits: tuple[str, ...] = ()

    @classmethod
    def at(cls, path: Path, limits: Limits = LIMITS, wanted: Sequence[str] = ()) -> Self:
        """The images of a folder or a table: of the first `wanted` split, if it has splits.

        A folder of nothing but images is one class, named after it, if `limits` allow one.
        """
        if not path.exists():
            raise ShotlabError(f"{path} does not exist. Give a folder of classes, or a CSV.")
        try:
            rows = sorted(limited(_rows_at(path, wanted, limits), limits))
        except OSError as error:
            raise unopenable(error) from None
        if not rows or (not rows[0].label and limits.fewest_classes > 1):
            raise ShotlabError(f"{path} holds no class. {LAYOUTS}")
        labels = [row.label for row in rows]
        if not rows[0].label:
            labels = [tidy(path.resolve().name)] * len(rows)
            log.warning(
                '%s has no folders of classes, so all its images are "%s".', path, labels[0]
            )
        warn_of_near_names("Groups", (row.group for row in rows))
        groups = [row.group or _photo_of(row) for row in rows]
        examples = cls._checked([row.path for row in rows], labels, groups, limits)
        return replace(examples, splits=tuple(row.split for row in rows))

    @classmethod
    def of(cls, images: Any, labels: Any, groups: Any = None, limits: Limits = LIMITS) -> Self:
        """Images with their labels. One whose group is None or empty stands alone."""
        given = limited(sources(images), limits)
        together = [None] * len(given) if groups is None else column(groups, "groups", len(given))
        warn_of_near_names("Groups", together)
        return cls._checked(given, checked_labels(labels, len(given)), together, limits)

    def name(self, number: int) -> str:
        source = self.sources[number]
        return str(source) if isinstance(source, Path) else f"image {number}"

    @classmethod
    def _checked(cls, images: list[Any], labels: list[Any], groups: Any, limits: Limits) -> Self:
        classes, numbers = np.unique(labels, return_inverse=True)
        if len(classes) < limits.fewest_classes:
            found = f'one class, "{classes[0]}"' if len(classes) else "no class"
            raise ShotlabError(f"There is {found}. A classifier needs two or more.")
        if len(classes) > limits.classes:
            raise ShotlabError(f"There are {len(classes)} classes. The limit is {limits.classes}.")
        warn_of_near_names("Classes", labels)
        _check_headers(images)
        files = [pair for pair in zip(images, labels, strict=True) if isinstance(pair[0], Path)]
        if fault := two_labels(files):
            raise ShotlabError(fault)
        return cls(images, classes, numbers, group_numbers(groups))


def sources(images: Any) -> Iterator[Source]:
    """One image or any number. An array is a batch if it has four axes."""
    single = isinstance(images, str | PathLike | Image.Image)
    for image in [images] if single or (_is_array(images) and images.ndim in (2, 3)) else images:
        if isinstance(image, str | PathLike):
            if (image := Path(image)).is_dir():
                raise ShotlabError(f"{image} is a folder. Pass `image_files(folder)` in its place.")
        elif not (isinstance(image, Image.Image) or _is_array(image)):
            raise ShotlabError(f"An image is a path, a PIL image or a tensor; got {type(image)}.")
        yield image


def limited(items: Iterable[Any], limits: Limits) -> list[Any]:
    if len(taken := list(islice(items, limits.images + 1))) > limits.images:
        raise ShotlabError(
            f"The limit is {limits.images:,} labelled images. Give a sample of them."
        )
    return taken


def column(values: Any, what: str, count: int) -> list[Any]:
    """One plain value for each of `count` images, with None for each that is missing."""
    items = [value.tolist() if hasattr(value, "tolist") else value for value in values]
    if len(items) != count or any(isinstance(item, list | tuple) for item in items):
        raise ShotlabError(f"There are {count} images and {len(items)} {what}. Give one each.")
    return [None if str(item).strip() in {"", "NaT", *NO_VALUE} else item for item in items]


def checked_labels(values: Any, count: int) -> list[Any]:
    if None in (labels := column(values, "labels", count)):
        raise ShotlabError(
            f"Image {labels.index(None)} has no label: it is empty, NaN or None, or the text of "
            "one of those.\nLabel it or leave it out, or give that class another name."
        )
    if len({isinstance(label, str) for label in labels}) > 1:
        raise ShotlabError("The labels must be all text or all numbers.")
    return labels


def group_numbers(groups: Sequence[Any]) -> np.ndarray:
    """A number for each image, which its group shares. A group of None stands alone."""
    numbers = {name: n for n, name in enumerate(dict.fromkeys(x for x in groups if x is not None))}
    return np.array([numbers.get(name, len(groups) + n) for n, name in enumerate(groups)], int)


def _rows_at(path: Path, wanted: Sequence[str], limits: Limits) -> Iterator[Row]:
    if path.is_dir():
        rows = folder_rows(path, wanted, limits.images)
    else:  # Its splits may pass the limit together.
        rows = limited(read_table(path), LAB_LIMITS)
    chosen = chosen_splits(path, {row.split for row in rows}, wanted)
    return (row for row in rows if row.split in chosen)


def _photo_of(row: Row) -> tuple[str, str] | None:
    return (row.label, exported[1]) if (exported := EXPORTED.fullmatch(row.path.stem)) else None


def _is_array(thing: Any) -> bool:
    """Whether it is NumPy's or torch's, which is told without importing torch."""
    return isinstance(thing, np.ndarray) or hasattr(thing, "is_floating_point")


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

"""Labelled images in one array, in an order that depends on their content alone."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from shotlab.core.hashing import digest
from shotlab.core.storage import map_array, read_header, write_arrays
from shotlab.data.arrays import allocate
from shotlab.data.episodes import ClassRows

ImagesByClass = Mapping[str, Sequence[np.ndarray]]
# A number for each of a class's images, which the images of one group share, in any class.
GroupsByClass = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class ImageSet:
    """images: (images, height, width, RGB) bytes, class after class in the order of `counts`.

    `groups` has a number for each image, or is None if no two images belong together.
    `superclasses` has each class's family, if the data set has such.
    """

    images: np.ndarray
    counts: dict[str, int]
    groups: np.ndarray | None = None
    superclasses: dict[str, str] = field(default_factory=dict)

    @classmethod
    def from_classes(cls, classes: ImagesByClass, groups: GroupsByClass | None = None) -> Self:
        names = sorted(classes)
        rows = [image for name in names for image in _in_order(classes[name])]
        images = np.stack(rows, out=allocate((len(rows), *rows[0].shape), np.uint8))
        counts = {name: len(classes[name]) for name in names}
        return cls(images, counts, _groups_in_order(classes, groups))

    @classmethod
    def load(cls, path: Path) -> Self:
        """The pixels are mapped, so they may be larger than memory."""
        header = read_header(path, "images")
        groups = map_array(path, "images", "groups", np.int64) if header.get("grouped") else None
        images = map_array(path, "images", "images", np.uint8)
        return cls(images, header["counts"], groups, header.get("superclasses", {}))

    def save(self, path: Path, *, dataset: str, fingerprint: str) -> None:
        """`fingerprint` is that of the whole data set, of which this is one split."""
        header = {"dataset": dataset, "fingerprint": fingerprint, "counts": self.counts}
        arrays = {"images": self.images} | ({} if self.groups is None else {"groups": self.groups})
        more = {"grouped": "groups" in arrays, "superclasses": self.superclasses}
        write_arrays(path, "images", header | more, arrays)

    @property
    def content(self) -> str:
        """A digest of all that episodes depend on: the pixels, the counts and any groups."""
        groups = [] if self.groups is None else [self.groups.tolist()]
        return digest(
            hashlib.sha256(self.images.data).hexdigest(), [*self.counts.values()], *groups
        )

    @cached_property
    def rows(self) -> ClassRows:
        """The rows of `images` that each class has, with their groups."""
        ends = np.cumsum(list(self.counts.values()))[:-1]
        rows, names = np.split(np.arange(len(self.images)), ends), [*self.counts]
        families = [self.superclasses[name] for name in names if self.superclasses]
        return ClassRows(rows, self.groups, names, families)

    @cached_property
    def labels(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.counts)), list(self.counts.values()))

    def sample(self, per_class: int) -> Self:
        """A fixed random choice of up to `per_class` images from each class.

        The first rows would not do: content order puts the darkest corners first.
        """
        generator = np.random.default_rng(0)
        kept = [np.sort(generator.permutation(rows)[:per_class]) for rows in self.rows]
        counts = {name: len(rows) for name, rows in zip(self.counts, kept, strict=True)}
        if counts == self.counts:
            return self
        rows = np.concatenate(kept)
        room = allocate((len(rows), *self.images.shape[1:]), np.uint8)
        groups = None if self.groups is None else self.groups[rows]
        images = self.images.take(rows, 0, room, mode="clip")
        return replace(self, images=images, counts=counts, groups=groups)


def by_class(
    pixels: np.ndarray, names: np.ndarray, groups: np.ndarray
) -> tuple[dict[str, list[np.ndarray]], dict[str, np.ndarray]]:
    """Each class's images and their groups, from a class name and a group for each image."""
    rows = {str(name): np.flatnonzero(names == name) for name in np.unique(names)}
    images = {name: [pixels[row] for row in own] for name, own in rows.items()}
    return images, {name: groups[own] for name, own in rows.items()}


def saved_fingerprint(path: Path) -> str:
    return read_header(path, "images")["fingerprint"]


def fingerprint(classes: ImagesByClass, groups: GroupsByClass | None = None) -> str:
    """SHA-256 of all pixels and any groups. Classes are sorted by name, and images by bytes."""
    sha = hashlib.sha256()
    for name in sorted(classes):
        for image in _in_order(classes[name]):
            sha.update(image.tobytes())
    if (numbers := _groups_in_order(classes, groups)) is not None:
        sha.update(numbers.astype("<i8").tobytes())
    return sha.hexdigest()


def _groups_in_order(classes: ImagesByClass, groups: GroupsByClass | None) -> np.ndarray | None:
    """Each image's group as the row of its first image, so that the groups' names do not count."""
    given = [] if groups is None else [n for name in classes for n in groups[name]]
    if groups is None or len(set(given)) == len(given):
        return None
    ordered = []
    for name in sorted(classes):
        pairs = zip(map(np.ndarray.tobytes, classes[name]), groups[name], strict=True)
        ordered += [group for _, group in sorted(pairs)]
    _, first, group = np.unique(ordered, return_index=True, return_inverse=True)
    return first[group].astype(np.int64)


def _in_order(images: Iterable[np.ndarray]) -> list[np.ndarray]:
    return sorted(images, key=lambda image: image.tobytes())

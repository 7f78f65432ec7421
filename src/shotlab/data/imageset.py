"""Labelled images in one array, in an order that depends on their content alone."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from shotlab.core.storage import map_array, read_header, write_arrays
from shotlab.data.arrays import allocate

ImagesByClass = Mapping[str, Sequence[np.ndarray]]


@dataclass(frozen=True)
class ImageSet:
    """images: (images, height, width, RGB) bytes, class after class in the order of `counts`."""

    images: np.ndarray
    counts: dict[str, int]

    @classmethod
    def from_classes(cls, classes: ImagesByClass) -> Self:
        names = sorted(classes)
        rows = [image for name in names for image in _in_order(classes[name])]
        images = np.stack(rows, out=allocate((len(rows), *rows[0].shape), np.uint8))
        return cls(images, {name: len(classes[name]) for name in names})

    @classmethod
    def load(cls, path: Path) -> Self:
        """The pixels are mapped, so they may be larger than memory."""
        return cls(
            map_array(path, "images", "images", np.uint8), read_header(path, "images")["counts"]
        )

    def save(self, path: Path, *, dataset: str, fingerprint: str) -> None:
        """`fingerprint` is that of the whole data set, of which this is one split."""
        header = {"dataset": dataset, "fingerprint": fingerprint, "counts": self.counts}
        write_arrays(path, "images", header, {"images": self.images})

    @cached_property
    def rows(self) -> list[np.ndarray]:
        """The rows of `images` that each class has."""
        return np.split(np.arange(len(self.images)), np.cumsum(list(self.counts.values()))[:-1])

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
        return type(self)(self.images.take(rows, 0, room, mode="clip"), counts)


def saved_fingerprint(path: Path) -> str:
    return read_header(path, "images")["fingerprint"]


def fingerprint(classes: ImagesByClass) -> str:
    """SHA-256 of all pixels, with classes sorted by name and images by their bytes."""
    sha = hashlib.sha256()
    for name in sorted(classes):
        for image in _in_order(classes[name]):
            sha.update(image.tobytes())
    return sha.hexdigest()


def _in_order(images: Iterable[np.ndarray]) -> list[np.ndarray]:
    return sorted(images, key=lambda image: image.tobytes())

"""The labelled images as a classifier remembers them, without their pixels."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch

from shotlab.errors import ShotlabError
from shotlab.inputs.copies import same_picture, thumbnails
from shotlab.inputs.examples import LIMITS, Examples
from shotlab.inputs.images import Source, UnreadableError, read


@dataclass(frozen=True)
class Roster:
    """`labels` index `classes`. `groups` are the given ones, and `small` the thumbnails.

    In a loaded classifier, `sources` are only the places where the images once were.
    """

    classes: np.ndarray
    labels: np.ndarray
    groups: np.ndarray
    names: list[str]
    sources: list[Source]
    small: np.ndarray

    @classmethod
    def of(cls, examples: Examples, small: np.ndarray) -> Self:
        names = [examples.name(row) for row in range(len(examples.labels))]
        return cls(
            examples.classes, examples.labels, examples.groups, names, examples.sources, small
        )

    @property
    def places(self) -> list[str]:
        """The names, with full paths, so that the images are found from any folder."""
        return [
            str(source.absolute()) if isinstance(source, Path) and source.exists() else name
            for name, source in zip(self.names, self.sources, strict=True)
        ]

    def label(self, row: int) -> str:
        return str(self.classes[self.labels[row]])

    def picture(self, row: int, side: int, bits: int) -> np.ndarray | None:
        """The square that the models saw, or None if the image is gone or is another by now."""
        with suppress(UnreadableError):
            square = read(self.sources[row], side, bits)
            if same_picture(thumbnails(torch.tensor(square)[None]).numpy()[0], self.small[row]):
                return square
        return None

    def check_room(self, more: Examples) -> None:
        if (self.classes.dtype.kind == "U") != (more.classes.dtype.kind == "U"):
            raise ShotlabError(
                "The classifier's labels and the new ones must both be text, or both be numbers."
            )
        images, classes = len(self.labels) + len(more.labels), len({*self.classes, *more.classes})
        if images > LIMITS.images or classes > LIMITS.classes:
            raise ShotlabError(
                f"Together there would be {images:,} images of {classes} classes. The limits are "
                f"{LIMITS.images:,} and {LIMITS.classes}. Add fewer."
            )

    def joined(self, more: Self) -> Self:
        """No group has images from both."""
        both = np.concatenate([self.classes[self.labels], more.classes[more.labels]])
        classes, labels = np.unique(both, return_inverse=True)
        names = [
            name if isinstance(source, Path) else f"image {row}"
            for row, (name, source) in enumerate(
                zip(more.names, more.sources, strict=True), len(self.names)
            )
        ]
        return type(self)(
            classes,
            labels,
            np.concatenate([self.groups, more.groups + self.groups.max() + 1]),
            self.names + names,
            self.sources + more.sources,
            np.concatenate([self.small, more.small]),
        )

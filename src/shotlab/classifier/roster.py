"""The labelled images as a classifier remembers them, without their pixels."""

import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from shotlab.core.storage import kind_of, read_arrays, write_arrays
from shotlab.errors import ShotlabError
from shotlab.inputs.copies import joined, near_duplicates, same_picture, thumbnails
from shotlab.inputs.crop import Crop
from shotlab.inputs.examples import LIMITS, Examples
from shotlab.inputs.images import Source, UnreadableError, read

log = logging.getLogger(__name__)

NO_THUMBNAILS = "The thumbnails that `fit` wrote into NAME.report are not beside the classifier"


@dataclass(frozen=True)
class Roster:
    """`labels` index `classes`. `groups` are the given ones, and `small` the thumbnails.

    In a loaded classifier, `sources` are only the places where the images once were. If its file
    was moved without its report's folder, the images have numbers for names and NaN for thumbnails.
    """

    classes: np.ndarray
    labels: np.ndarray
    groups: np.ndarray
    names: list[str]
    sources: list[Source]
    small: np.ndarray

    @classmethod
    def of(cls, examples: Examples, small: np.ndarray) -> Self:
        return cls(
            examples.classes,
            examples.labels,
            examples.groups,
            names_of(examples.sources),
            examples.sources,
            small,
        )

    @property
    def pictured(self) -> np.ndarray:
        """A mask of the images whose thumbnails are known."""
        return ~np.isnan(self.small[:, 0, 0, 0])

    def label(self, row: int) -> str:
        return str(self.classes[self.labels[row]])

    def picture(
        self, row: int, side: int, bits: int, crop: Crop | None = None
    ) -> np.ndarray | None:
        """The square that the models saw, or None if the image is gone or is another by now."""
        with suppress(UnreadableError):
            square = read(self.sources[row], side, bits, crop)
            if same_picture(thumbnails(torch.tensor(square)[None]).numpy()[0], self.small[row]):
                return square
        return None

    def save(self, path: Path, **arrays: np.ndarray) -> None:
        """Write what is kept out of the classifier's file: names, places and thumbnails."""
        header = {"names": self.names, "places": [way_to(one, path.parent) for one in self.sources]}
        write_arrays(path, "examples", header, arrays | {"thumbnails": self.small})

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

    def relabelled(self, more: Self, changed: dict[int, int]) -> Self:
        """`changed` maps rows here to the rows of `more` whose labels and places they take."""
        given, sources = self.classes[self.labels].tolist(), self.sources.copy()
        for row, other in changed.items():
            given[row] = more.classes[more.labels[other]].item()
            if isinstance(more.sources[other], Path):
                sources[row] = more.sources[other]
        classes, labels = np.unique(given, return_inverse=True)
        names = names_of(sources)
        return replace(self, classes=classes, labels=labels, names=names, sources=sources)

    def only(self, kept: np.ndarray) -> Self:
        """With the images in that mask, and the classes that they have."""
        classes, labels = np.unique(self.classes[self.labels[kept]], return_inverse=True)
        sources = list(compress(self.sources, kept))
        groups, small = self.groups[kept], self.small[kept]
        return type(self)(classes, labels, groups, names_of(sources), sources, small)

    def joined(self, more: Self, same: np.ndarray) -> Self:
        """With those of `more` that are new. `same` has each one's row here, or -1 if it is new.

        A group has images from both only where a repeated image ties the two together.
        """
        new, own = same < 0, len(self.labels)
        both = np.concatenate([self.classes[self.labels], more.classes[more.labels[new]]])
        classes, labels = np.unique(both, return_inverse=True)
        groups = np.concatenate([self.groups, more.groups + self.groups.max() + 1])
        if not new.all():
            groups = joined(groups, np.r_[:own, np.where(new, own + np.arange(len(new)), same)])
        sources = [*self.sources, *compress(more.sources, new)]
        small = np.concatenate([self.small, more.small[new]])
        groups = np.concatenate([groups[:own], groups[own:][new]])
        return type(self)(classes, labels, groups, names_of(sources), sources, small)


def saved_roster(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]] | None:
    """What `Roster.save` wrote, or None if it is missing or damaged."""
    try:
        return read_arrays(path, "examples") if kind_of(path) == "examples" else None
    except ShotlabError as error:  # The answers do not depend on this file.
        log.warning("%s", error)
        return None


def copies_in(features: np.ndarray | None, small: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The sets of near-duplicates. An image whose thumbnail is NaN stands alone."""
    sets, rows = -1 - np.arange(len(labels)), ~np.isnan(small[:, 0, 0, 0])
    if rows.sum() > 1:
        view = None if features is None else features[rows]
        sets[rows] = near_duplicates(view, small[rows], labels[rows])
    return sets


def names_of(sources: Sequence[Source]) -> list[str]:
    """What reports call the images. A full path keeps only as much of its end as tells it apart."""
    full = {one for one in sources if isinstance(one, Path) and one.is_absolute()}
    longest = max((len(path.parts) for path in full), default=0)
    depth = next(n for n in range(2, longest + 3) if len({p.parts[-n:] for p in full}) == len(full))
    short = {path: Path(*path.parts[2:-1], path.name).parts[-depth:] for path in full}
    return [
        str(Path(*short.get(one, [one]))) if isinstance(one, Path) else f"image {row}"
        for row, one in enumerate(sources)
    ]


def way_to(source: Source, folder: Path) -> str | None:
    """The relative path from a folder to an image, or None if that would spell the full path."""
    if not (isinstance(source, Path) and (source.is_absolute() or source.exists())):
        return None
    place, start = source.parent.resolve() / source.name, folder.resolve()
    return os.path.relpath(place, start) if place.parts[:2] == start.parts[:2] else None


def beside(classifier: Path, suffix: str) -> Path:
    """The path of something that goes with a classifier's file, such as its report."""
    return classifier.with_name(classifier.name.removesuffix(".safetensors") + suffix)

"""Reading a user's classes as `fit` does, and finding images that cross the splits."""

import logging
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np

from shotlab.core.draws import Counts
from shotlab.core.lab import OwnData, Splits
from shotlab.data.episodes import usable_images
from shotlab.data.imageset import ImageSet, by_class, fingerprint
from shotlab.errors import ShotlabError
from shotlab.inputs.batches import read_squares
from shotlab.inputs.copies import copies_among, with_copies
from shotlab.inputs.examples import LAB_LIMITS, Examples
from shotlab.inputs.images import NAMED

log = logging.getLogger(__name__)


class OwnImages:
    """A user's images at one size. `pixels` has a row for each of the examples.

    The copies of a photo are one group, whether or not the user said so.
    """

    def __init__(self, examples: Examples, splits: Splits, size: int) -> None:
        self.splits = splits
        self.names = examples.classes[examples.labels]
        _check_classes(examples.classes.tolist(), splits)
        self.pixels = read_squares(examples.sources, size)
        self.copies = copies_among(self.pixels, examples.labels)
        groups = with_copies(examples.groups, self.copies, examples.labels)
        self.examples = replace(examples, groups=groups)

    def load(self) -> tuple[dict[str, ImageSet], str]:
        """Each split with its groups, and the whole's fingerprint, as `load_dataset` gives them."""
        images, groups = by_class(self.pixels, self.names, self.examples.groups)
        sets = {
            split: ImageSet.from_classes({name: images[name] for name in names}, groups)
            for split, names in self.splits
        }
        listed = {name: images[name] for _, names in self.splits for name in names}
        return sets, fingerprint(listed, groups)

    def warn_of_leaks(self) -> int:
        """Name and count the images that another split has too, even resized, turned or flipped."""
        rows = {split: np.flatnonzero(np.isin(self.names, names)) for split, names in self.splits}
        lines, copies = [], self.copies
        for first, second in combinations(rows, 2):
            original = dict(zip(copies[rows[first]], rows[first], strict=True))
            for row in (row for row in rows[second] if copies[row] in original):
                one, other = map(self.examples.name, (int(original[copies[row]]), int(row)))
                lines.append(f"  {one} ({first}) and {other} ({second})")
        if lines:
            log.warning(
                "The same image is in two splits, %d time(s), so scores may be too high. Remove "
                "one of each pair.\n%s",
                *(len(lines), "\n".join(lines[:NAMED] + ["  …"] * (len(lines) > NAMED))),
            )
        return len(lines)


def examples_at(source: Path) -> Examples:
    return Examples.at(source, LAB_LIMITS)


def class_counts(own: OwnData) -> Counts:
    """How many images of each class an episode can use, for each split."""
    sizes = usable_counts(examples_at(Path(own.images)))
    _check_classes(list(sizes), own.splits)
    return {split: {name: sizes[name] for name in names} for split, names in own.splits}


def usable_counts(examples: Examples) -> dict[str, int]:
    """How many images of each class an episode can use, if it keeps their groups apart."""
    groups = {str(x): examples.groups[examples.labels == n] for n, x in enumerate(examples.classes)}
    counts = {name: usable_images(own) for name, own in groups.items()}
    if counts[name := min(counts, key=counts.__getitem__)] < len(groups[name]):
        log.warning(
            'No group is in both support and queries, so the %d images of class "%s", in %d '
            "group(s), count as %d.",
            *(len(groups[name]), name, len(set(groups[name])), counts[name]),
        )
    return counts


def _check_classes(classes: list[str], splits: Splits) -> None:
    listed = {name for _, names in splits for name in names}
    if absent := sorted(listed - set(classes)):
        raise ShotlabError(
            f'own_data lists the class "{absent[0]}", which has no images.\n'
            "Add them, or take it out of its split in params.yaml."
        )
    if unused := sorted(set(classes) - listed):
        log.warning(
            'Left out %d class(es) that own_data in params.yaml has in no split, such as "%s".',
            *(len(unused), unused[0]),
        )

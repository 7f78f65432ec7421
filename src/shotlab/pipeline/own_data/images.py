"""Reading a user's classes as `fit` does, and finding images that cross the splits."""

import logging
from collections import Counter
from itertools import combinations
from pathlib import Path

import numpy as np
from sklearn.metrics import pairwise_distances_argmin_min
from torch.nn.functional import avg_pool2d

from shotlab.core.draws import Counts
from shotlab.core.lab import OwnData, Splits
from shotlab.data.arrays import allocate
from shotlab.errors import ShotlabError
from shotlab.inputs.batches import found_bits, squares
from shotlab.inputs.copies import thumbnails
from shotlab.inputs.examples import LAB_LIMITS, Examples
from shotlab.inputs.images import NAMED

log = logging.getLogger(__name__)

# The root mean square by which 8×8 thumbnails of one image may differ, of 255. On miniImageNet,
# 99% of resized JPEG copies are within 2.3, and the nearest two distinct images are at 18.
SAME = 4.0


class OwnImages:
    """`pixels` has a row for each of the examples."""

    def __init__(self, examples: Examples, splits: Splits, size: int) -> None:
        self.examples, self.splits = examples, splits
        self.names = examples.classes[examples.labels]
        _check_classes(examples.classes.tolist(), splits)
        if len(np.unique(examples.groups)) < len(examples.groups):
            log.warning(
                "Episodes ignore groups. If a group's images are alike, scores will be too high."
            )
        self.pixels = allocate((len(self.names), size, size, 3), np.uint8)
        small, done = [], 0
        for pixels in squares("Reading", examples.sources, size, found_bits(examples.sources)):
            self.pixels[done : done + len(pixels)] = pixels.numpy()
            small.append(avg_pool2d(thumbnails(pixels), 2).flatten(1).numpy())
            done += len(pixels)
        self.small = np.concatenate(small)

    def classes(self) -> dict[str, list[np.ndarray]]:
        listed = [name for _, names in self.splits for name in names]
        return {
            name: [self.pixels[row] for row in np.flatnonzero(self.names == name)]
            for name in listed
        }

    def warn_of_leaks(self) -> int:
        """Name and count the images that another split has too, even resized or saved again."""
        rows = {split: np.flatnonzero(np.isin(self.names, names)) for split, names in self.splits}
        lines = []
        for first, second in combinations(rows, 2):
            nearest, distances = pairwise_distances_argmin_min(
                self.small[rows[second]], self.small[rows[first]]
            )
            for at in np.flatnonzero(distances < SAME * self.small.shape[1] ** 0.5):
                one, other = map(self.examples.name, (rows[first][nearest[at]], rows[second][at]))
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
    """From the files' names alone."""
    examples = examples_at(Path(own.images))
    sizes = Counter(examples.classes[examples.labels].tolist())
    _check_classes(list(sizes), own.splits)
    return {split: {name: sizes[name] for name in names} for split, names in own.splits}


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

"""What a data set is: its classes, their splits, and where their images come from."""

import json
import logging
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from importlib import resources
from pathlib import Path

import numpy as np
from PIL import Image

from shotlab.data.imageset import ImageSet, fingerprint
from shotlab.errors import ShotlabError
from shotlab.inputs.files import is_image, two_labels
from shotlab.inputs.images import read_plain

log = logging.getLogger(__name__)

# (its folder under data/raw, class names, the side that is wanted) to each class's images.
# They are (height, width, RGB) bytes, and are resized afterwards if need be.
Reader = Callable[[Path, Collection[str], int], dict[str, list[np.ndarray]]]


@dataclass(frozen=True)
class Dataset:
    """`splits` has the names of the training, validation and test classes.

    One without a `folder` is synthetic. In a report, a data set fills the papers' rows of those
    that it `stands_for`. `superclasses` has the classes of each family, if it has such.
    """

    splits: dict[str, list[str]]
    images_per_class: int
    read: Reader
    folder: str = ""
    stands_for: tuple[str, ...] = ()
    superclasses: dict[str, list[str]] = field(default_factory=dict)

    @property
    def counts(self) -> dict[str, dict[str, int]]:
        return {k: dict.fromkeys(names, self.images_per_class) for k, names in self.splits.items()}

    def load(self, raw: Path, size: int) -> tuple[dict[str, ImageSet], str]:
        """Each split at `size` pixels, and the whole's fingerprint. `raw` holds local copies."""
        names = [name for split in self.splits.values() for name in split]
        found = self.read(folder := raw / self.folder, set(names), size)
        if missing := [name for name in names if not found.get(name)]:
            raise ShotlabError(
                f"{folder} has no images of {len(missing)} of the {len(names)} classes, such as "
                f'"{missing[0]}".\nComplete the copy, or move it away to download the data set.'
            )
        if odd := [name for name in names if len(found[name]) != self.images_per_class]:
            log.warning(
                'Class "%s" and %d others in %s do not have the standard %d images. '
                "Scores on this copy are not comparable with published ones.",
                *(odd[0], len(odd) - 1, folder, self.images_per_class),
            )
        classes = {name: [resized(image, size) for image in found.pop(name)] for name in names}
        family = {name: key for key, members in self.superclasses.items() for name in members}
        sets = {
            split: replace(
                ImageSet.from_classes({name: classes[name] for name in members}),
                superclasses={name: family[name] for name in members if family},
            )
            for split, members in self.splits.items()
        }
        return sets, fingerprint(classes)


def published_splits(name: str) -> dict[str, list[str]]:
    return json.loads((resources.files(__package__) / "splits.json").read_bytes())[name]


def read_class_folders(
    files: Collection[Path], names: Collection[str], size: int
) -> dict[str, list[np.ndarray]]:
    """The images among `files` whose folder is one of `names`. Higher folders mean nothing."""
    classes = defaultdict(list)
    images = [p for p in files if p.parent.name in names and is_image(p)]
    for path in images:
        classes[path.parent.name].append(resized(read_plain(path), size))
    # No error, since CIFAR-100 has a few images twice, which a disk may keep as one file.
    if fault := two_labels((path, path.parent.name) for path in images):
        log.warning("%s", fault)
    return classes


def resized(image: np.ndarray, size: int) -> np.ndarray:
    """The image squashed to a square, with the Lanczos filter that published copies use."""
    if image.shape[:2] == (size, size):
        return image
    return np.asarray(Image.fromarray(image).resize((size, size), Image.Resampling.LANCZOS))

"""The data sets by name."""

import json
import logging
from importlib import resources
from pathlib import Path

import numpy as np

from shotlab.data.imageset import ImagesByClass, ImageSet, fingerprint
from shotlab.errors import ShotlabError
from shotlab.sources import cifar100, glyphs, mini_imagenet
from shotlab.sources.folders import resized

log = logging.getLogger(__name__)

IMAGES_PER_CLASS = 600


def class_splits(dataset: str) -> dict[str, list[str]]:
    """The names of the training, validation and test classes."""
    if dataset in glyphs.ALPHABETS:
        return glyphs.class_splits(dataset)
    return json.loads((resources.files(__package__) / "splits.json").read_bytes())[dataset]


def images_per_class(dataset: str) -> int:
    return glyphs.IMAGES_PER_CLASS if dataset in glyphs.ALPHABETS else IMAGES_PER_CLASS


def load_dataset(dataset: str, raw: Path, size: int) -> tuple[dict[str, ImageSet], str]:
    """Each split at `size` pixels, and the whole's fingerprint. `raw` holds the local copies."""
    splits = class_splits(dataset)
    names = [name for split in splits.values() for name in split]
    if dataset in glyphs.ALPHABETS:
        classes: ImagesByClass = {name: glyphs.render(name, size) for name in names}
    else:
        source = mini_imagenet if dataset == "mini_imagenet" else cifar100
        folder = raw / source.FOLDER
        found = source.read(folder, set(names))
        _check_complete(found, names, folder)
        classes = {name: [resized(image, size) for image in found.pop(name)] for name in names}
    sets = {
        split: ImageSet.from_classes({name: classes[name] for name in members})
        for split, members in splits.items()
    }
    return sets, fingerprint(classes)


def _check_complete(found: dict[str, list[np.ndarray]], names: list[str], folder: Path) -> None:
    if missing := [name for name in names if not found.get(name)]:
        raise ShotlabError(
            f"{folder} has no images of {len(missing)} of the {len(names)} classes, such as "
            f'"{missing[0]}".\nComplete the copy, or move it away to download the data set.'
        )
    if odd := [name for name in names if len(found[name]) != IMAGES_PER_CLASS]:
        log.warning(
            'Class "%s" and %d others in %s do not have the standard %d images. '
            "Scores on this copy are not comparable with published ones.",
            *(odd[0], len(odd) - 1, folder, IMAGES_PER_CLASS),
        )

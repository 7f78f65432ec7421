"""miniImageNet (Vinyals et al., 2016) in the four layouts in which it is passed around.

Classes are known by their WordNet id. The file or folder that a class came in means nothing.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from shotlab.datasets.dataset import Dataset, published_splits, read_class_folders, resized
from shotlab.datasets.download import Remote, download
from shotlab.datasets.pickles import read_pickle, text
from shotlab.errors import ShotlabError
from shotlab.inputs.files import files_under
from shotlab.inputs.images import read_plain
from shotlab.inputs.table import records

FOLDER = "mini_imagenet"
SIDE = 84
CACHE_MD5 = {
    "train": "ee4e80dc7b716f3ceec891d199b5277a",
    "validation": "c1145a80890b88d54a67d6e0022d53a5",
    "test": "389b6c59d348b2e1ae9610f00a5e6724",
}
REMOTES = [
    Remote(name, f"https://zenodo.org/record/7978538/files/{name}", md5)
    for name, md5 in ((f"mini-imagenet-cache-{part}.pkl", md5) for part, md5 in CACHE_MD5.items())
]
METAOPTNET = [
    f"miniImageNet_category_split_{part}.pickle" for part in ("train_phase_train", "val", "test")
]
LISTS = ["train.csv", "val.csv", "test.csv"]

Labelled = Iterator[tuple[str, np.ndarray]]


def read(folder: Path, names: Collection[str], size: int = SIDE) -> dict[str, list[np.ndarray]]:
    """Read the copy in `folder`, or else download the cache pickles that it lacks."""
    files = list(files_under(folder))
    named = {path.name: path for path in files}
    if short := named.get("mini-imagenet-cache-val.pkl"):
        named.setdefault("mini-imagenet-cache-validation.pkl", short)

    if not all(remote.name in named for remote in REMOTES):
        if pickles := [named[name] for name in METAOPTNET if name in named]:
            return _grouped(map(_from_metaoptnet, pickles))
        if classes := read_class_folders(files, names, SIDE):
            return classes
        if lists := [named[name] for name in LISTS if name in named]:
            return _grouped(_from_list(path, named) for path in lists)
    caches = [named.get(remote.name) or download(remote, folder) for remote in REMOTES]
    return _grouped(map(_from_cache, caches))


def _grouped(parts: Iterable[Labelled]) -> dict[str, list[np.ndarray]]:
    classes = defaultdict(list)
    for part in parts:
        for name, image in part:
            classes[name].append(resized(image, SIDE))
    return classes


def _from_cache(path: Path) -> Labelled:
    images, rows_of = read_pickle(path, "image_data", "class_dict")
    _check_images(images, path)
    for name, rows in rows_of.items():
        yield from ((text(name), images[row]) for row in rows)


def _from_metaoptnet(path: Path) -> Labelled:
    images, labels, label_of = read_pickle(path, "data", "labels", "catname2label")
    _check_images(images, path)
    name_of = {label: text(name) for name, label in label_of.items()}
    yield from ((name_of[label], image) for label, image in zip(labels, images, strict=True))


def _check_images(images: object, path: Path) -> None:
    if not (
        isinstance(images, np.ndarray) and images.dtype == np.uint8 and images.shape[3:] == (3,)
    ):
        raise ShotlabError(
            f"The images in {path} are not an (images, height, width, 3) array of bytes.\n"
            "Replace it with a copy in one of the layouts in docs/data.md."
        )


def _from_list(path: Path, named: dict[str, Path]) -> Labelled:
    for line, cells in records(path, ("filename", "label")):
        if (filename := cells["filename"]) not in named:
            raise ShotlabError(
                f'Line {line} of {path} lists "{filename}", which is not in images/.\n'
                "Complete the copy, or correct the line."
            )
        yield cells["label"], read_plain(named[filename])


MINI_IMAGENET = Dataset(published_splits("mini_imagenet"), 600, read, FOLDER)
# A profile has one size for a name, so a second name lets it keep a shrunk copy and a whole one.
UNSHRUNK = replace(MINI_IMAGENET, stands_for=("mini_imagenet",))

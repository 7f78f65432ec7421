"""CIFAR-100 (Krizhevsky, 2009), with its training and test parts pooled."""

import gzip
import logging
import tarfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import numpy as np

from shotlab.data.imageset import fingerprint
from shotlab.datasets.dataset import Dataset, published_splits, read_class_folders
from shotlab.datasets.download import Remote, damaged, download
from shotlab.datasets.pickles import read_pickle, text, unpickle
from shotlab.inputs.files import files_under

log = logging.getLogger(__name__)

FOLDER = "cifar100"
SIDE = 32
ARCHIVE = "cifar-100-python.tar.gz"
FINGERPRINT = "8a0ca92acc1afaab9763c4b1318626129692e482c04eccd97ecc4d4975d65d0b"
PARTS = {
    "meta": ("fine_label_names",),
    "train": ("data", "fine_labels"),
    "test": ("data", "fine_labels"),
}


def remote() -> Remote:
    """The archive that torchvision downloads, with its checksum."""
    from torchvision.datasets import CIFAR100

    return Remote(ARCHIVE, CIFAR100.url, CIFAR100.tgz_md5)


def read(folder: Path, names: Collection[str], size: int = SIDE) -> dict[str, list[np.ndarray]]:
    """Read the unpacked archive, class folders or the archive in `folder`, or else download."""
    files = list(files_under(folder))
    named = {path.name: path for path in files}
    if PARTS.keys() <= named.keys():
        classes = _from_parts(lambda part: read_pickle(named[part], *PARTS[part]))
    else:
        classes = read_class_folders(files, names, SIDE) or _from_archive(
            named.get(ARCHIVE) or download(remote(), folder)
        )
    if fingerprint(classes) != FINGERPRINT:
        log.warning("The pixels in %s differ from the reference copy of CIFAR-100.", folder)
    return classes


def _from_archive(path: Path) -> dict[str, list[np.ndarray]]:
    parts = {}
    try:
        with gzip.open(path) as stream, tarfile.open(fileobj=stream, mode="r:") as archive:
            for member in archive:
                part = Path(member.name).name
                if part in PARTS and (file := archive.extractfile(member)):
                    parts[part] = unpickle(file, path, *PARTS[part])
            stream.read()  # gzip compares its checksum only at the very end
        return _from_parts(parts.__getitem__)
    except (OSError, EOFError, KeyError, tarfile.TarError, zlib.error) as error:
        raise damaged(path, error) from None


def _from_parts(read_part: Callable[[str], list[Any]]) -> dict[str, list[np.ndarray]]:
    (names,) = read_part("meta")
    classes = defaultdict(list)
    for part in ("train", "test"):
        planes, labels = read_part(part)
        images = planes.reshape(-1, 3, SIDE, SIDE).transpose(0, 2, 3, 1)
        for image, label in zip(images, labels, strict=True):
            classes[text(names[label])].append(image)
    return classes


SUPERCLASSES = published_splits("cifar100_superclasses")
FC100 = Dataset(published_splits("fc100"), 600, read, FOLDER, superclasses=SUPERCLASSES)
CIFAR_FS = Dataset(published_splits("cifar_fs"), 600, read, FOLDER, superclasses=SUPERCLASSES)

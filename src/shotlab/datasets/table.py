"""The data sets by name."""

from pathlib import Path

from shotlab.data.imageset import ImageSet
from shotlab.datasets import cifar100, glyphs, mini_imagenet, omniglot
from shotlab.datasets.dataset import Dataset
from shotlab.errors import ShotlabError

DATASETS = {
    "fc100": cifar100.FC100,
    "cifar_fs": cifar100.CIFAR_FS,
    "mini_imagenet": mini_imagenet.MINI_IMAGENET,
    "mini_imagenet_84": mini_imagenet.UNSHRUNK,
    "omniglot": omniglot.OMNIGLOT,
    "glyphs": glyphs.GLYPHS,
    "symbols": glyphs.SYMBOLS,
}


def dataset_named(name: str) -> Dataset:
    if name not in DATASETS:
        raise ShotlabError(f'There is no data set "{name}". Give one of {", ".join(DATASETS)}.')
    return DATASETS[name]


def class_splits(name: str) -> dict[str, list[str]]:
    return dataset_named(name).splits


def load_dataset(name: str, raw: Path, size: int) -> tuple[dict[str, ImageSet], str]:
    return dataset_named(name).load(raw, size)

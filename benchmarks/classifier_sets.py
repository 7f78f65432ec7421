"""The features of the sets that classifier_images.py writes. Each image is embedded once."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from classifier_images import A_CLASS, RAW
from torch import Tensor

from shotlab.classifier import Classifier
from shotlab.classifier.fitting.folds import Labelled
from shotlab.classifier.fitting.selection import Choice, choose
from shotlab.classifier.layered.fit import LayeredFit
from shotlab.classifier.layered.memory import Memory
from shotlab.classifier.layered.mixing import fit_mix
from shotlab.classifier.layered.patches import share, varied_first
from shotlab.classifier.layered.reader import Reader
from shotlab.classifier.roster import Roster
from shotlab.classifier.training import Fit
from shotlab.core.memory import keep_freed_memory
from shotlab.datasets.table import load_dataset
from shotlab.inputs.batches import squares
from shotlab.inputs.copies import thumbnails
from shotlab.inputs.examples import Examples
from shotlab.report.statistics import estimate

CACHE = Path(".work/classifier-features")
FEWEST_UNSEEN = 5
# The sets on which α's constants were chosen.
FIRST_SETS = ("steel", "tiles", "coffee", "aerial", "letters")
# Classes of CIFAR-100 that are easily taken for each other.
CONFUSABLE = {
    "people, trees, rodents": (
        *("baby", "boy", "girl", "man", "woman", "maple_tree", "oak_tree", "willow_tree"),
        *("beaver", "otter", "mouse", "shrew"),
    ),
    "flowers, vehicles, sea life": (
        *("orchid", "poppy", "rose", "tulip", "bus", "streetcar", "train", "pickup_truck"),
        *("dolphin", "seal", "shark", "whale"),
    ),
}


@cache
def default_reader(kind: str = "default") -> Reader:
    keep_freed_memory()
    logging.getLogger("shotlab.classifier").setLevel(logging.ERROR)  # Each draw would warn anew.
    fast = kind == "fast"
    return Reader(Classifier(fast=fast)._models(), fast=fast)


@dataclass(frozen=True)
class Pool:
    """Images that many draws share, each embedded once. `rows` number them."""

    classes: list[str]
    labels: np.ndarray
    features: Tensor
    patches: Tensor
    small: np.ndarray
    kind: str

    @property
    def reader(self) -> Reader:
        return default_reader(self.kind)

    def first(self, count: int) -> "Pool":
        """With at most so many images of each class."""
        rows = np.concatenate([np.flatnonzero(self.labels == k)[:count] for k in self.numbers])
        fields = ("labels", "features", "patches", "small")
        return replace(self, **{name: getattr(self, name)[rows] for name in fields})

    def accuracy(self, taken: np.ndarray, rest: np.ndarray) -> float:
        """Balanced, on `rest`, of the head that `fit` gives for unrelated images."""
        data = Labelled(self.labels[taken], np.arange(len(taken)), len(self.classes))
        mix = fit_mix(self.features[taken], self.reader.sizes, data, focused=self.reader.fast)
        logits = mix.logits(self.features[rest], self.reader.sizes).numpy()
        found = np.where(data.units > 0, logits, -np.inf).argmax(1)
        return balanced(found == self.labels[rest], self.labels[rest])

    def draw(self, shots: int, generator: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The labelled rows, and all others. A small class keeps FEWEST_UNSEEN for the others."""
        by_class = [generator.permutation(np.flatnonzero(self.labels == k)) for k in self.numbers]
        taken = np.concatenate([own[: min(shots, len(own) - FEWEST_UNSEEN)] for own in by_class])
        return taken, np.setdiff1d(np.arange(len(self.labels)), taken)

    @property
    def numbers(self) -> np.ndarray:
        return np.arange(len(self.classes))

    @property
    def outputs(self) -> np.ndarray:
        """DINOv2's own output, which is all that the linear method sees."""
        return self.features[:, : self.reader.sizes[0]].numpy()

    def layered(
        self, rows: np.ndarray, labels: np.ndarray | None = None, *, find: bool = True
    ) -> LayeredFit:
        """What `fit` makes of these images."""
        reader = self.reader
        few = share(len(rows), reader.grid**2)
        patches = [varied_first(own.float(), few).half() for own in self.patches[rows]]
        memory = Memory(self._roster(rows, labels), self.features[rows], patches)
        return LayeredFit(memory.trimmed(reader.grid**2), reader, 16, find_duplicates=find)

    def linear(self, rows: np.ndarray) -> tuple[Fit, Choice]:
        """What `fit --method linear` makes of them."""
        fit = Fit(self._roster(rows, None), [(self.outputs[rows], self.small[rows])], True)
        return fit, choose([self.outputs[rows]], fit.data)

    def probabilities(self, fit: LayeredFit, rows: np.ndarray) -> np.ndarray:
        return fit.network.mix.logits(self.features[rows], self.reader.sizes).softmax(1).numpy()

    def novelty(self, fit: LayeredFit, rows: np.ndarray) -> np.ndarray:
        parts = np.array_split(rows, 1 + len(rows) // 8)
        found = [fit.network.answers(self.features[p], self.patches[p].float())[1] for p in parts]
        return torch.cat(found).numpy()

    def _roster(self, rows: np.ndarray, labels: np.ndarray | None) -> Roster:
        given = self.labels[rows] if labels is None else labels
        classes, numbers = np.unique(given, return_inverse=True)
        return Roster(
            classes, numbers, np.arange(len(rows)), [*map(str, rows)], [], self.small[rows]
        )


@torch.no_grad()
def pool_of(name: str, images: Callable[[], Examples], kind: str = "default") -> Pool:
    """Delete CACHE after a change to the images, the models or how they are read."""
    if not (file := CACHE / f"{name}-{kind}.npz").exists():
        examples, reader, features, patches, small = images(), default_reader(kind), [], [], []
        for pixels in squares(name, examples.sources, reader.resolution, 16):
            found, own = reader(pixels)
            features.append(found)
            patches.append(own.half())
            small.append(thumbnails(pixels))
        CACHE.mkdir(parents=True, exist_ok=True)
        arrays = torch.cat(features), torch.cat(patches), torch.cat(small)
        np.savez(file, examples.classes, examples.labels, *(x.numpy() for x in arrays))
    classes, labels, features, patches, small = np.load(file).values()
    return Pool(classes.tolist(), labels, *map(torch.from_numpy, (features, patches)), small, kind)


def real_images(name: str) -> Examples:
    return Examples.at(RAW / "real" / name)


def real_pool(name: str, kind: str = "default") -> Pool:
    return pool_of(name, lambda: real_images(name), kind)


def real_pools(names: Iterable[str], kind: str = "default") -> Iterator[tuple[str, Pool]]:
    """With no more good parts than any other class has images."""
    return ((name, real_pool(name, kind).first(A_CLASS)) for name in names)


def confusable_pool(name: str, count: int = 55) -> Pool:
    def images() -> Examples:
        splits, generator = load_dataset("cifar_fs", RAW, 32)[0].values(), np.random.default_rng(0)
        own = {n: (x, rows) for x in splits for n, rows in zip(x.counts, x.rows, strict=True)}
        classes = map(own.get, CONFUSABLE[name])
        return examples_of(
            np.stack([x.images[generator.permutation(r)[:count]] for x, r in classes])
        )

    return pool_of(name, images)


def cifar_images(split: str, count: int) -> np.ndarray:
    """(classes, count, height, width, RGB), from a split of CIFAR-FS."""
    images, generator = load_dataset("cifar_fs", RAW, 32)[0][split], np.random.default_rng(0)
    return np.stack([images.images[generator.permutation(rows)[:count]] for rows in images.rows])


def examples_of(classes: np.ndarray) -> Examples:
    return Examples.of(np.concatenate(classes), np.arange(len(classes)).repeat(classes.shape[1]))


def balanced(right: np.ndarray, labels: np.ndarray) -> float:
    """In percent."""
    return 100 * float(np.mean([right[labels == label].mean() for label in np.unique(labels)]))


def shown(values: object, digits: int = 1) -> str:
    """The mean over draws, with its 95% interval."""
    found = estimate(np.asarray(values, float)[None])
    return f"{found.mean:.{digits}f} ± {found.ci95:.{digits}f}"


def report(title: str, draws: dict[str, pd.DataFrame]) -> None:
    """A row for each set's draws, and one for their mean."""

    def cell(values: pd.Series) -> str:
        if "holds" in values.name:
            return f"{values.sum()} of {len(values)}"
        return shown(values, 3 if "AUROC" in values.name else 1)

    table = pd.DataFrame({name: own.apply(cell) for name, own in draws.items()}).T
    table.loc["mean"] = (sum(own.astype(float) for own in draws.values()) / len(draws)).apply(cell)
    holds = [column for column in table if "holds" in column]
    table.loc["mean", holds] = pd.concat(draws.values())[holds].apply(cell) if holds else []
    print(f"\n{title}\n\n{table.to_markdown()}", flush=True)

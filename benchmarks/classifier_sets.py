"""The image sets of the classifier's benchmarks, and their features.

    python benchmarks/classifier_sets.py NAME CLONE

writes data/raw/real/NAME, one folder a class, from a clone of the repository that SOURCES names.
Three of the five state no licence: measure on them, and pass none on.
"""

import io
import logging
import subprocess
import sys
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from shotlab.classifier.estimator import DEFAULT_MODELS
from shotlab.classifier.fitting.selection import Choice, choose
from shotlab.classifier.layered.fit import LayeredFit
from shotlab.classifier.layered.memory import Memory
from shotlab.classifier.layered.patches import varied_first
from shotlab.classifier.layered.reader import Reader
from shotlab.classifier.models import model_for
from shotlab.classifier.roster import Roster
from shotlab.classifier.training import Fit
from shotlab.core.memory import keep_freed_memory
from shotlab.datasets.table import load_dataset
from shotlab.heads import kernel_mix
from shotlab.inputs.batches import squares
from shotlab.inputs.copies import thumbnails
from shotlab.inputs.examples import Examples
from shotlab.report.statistics import estimate

SOURCES = {  # On GitHub.
    "steel": "siddhartamukherjee/NEU-DET-Steel-Surface-Defect-Detection",
    "tiles": "abin24/Magnetic-tile-defect-datasets.",
    "coffee": "esgario/lara2018",
    "aerial": "palewithout/RSSCN7",
    "letters": "brendenlake/omniglot",
}
RAW, CACHE = Path("data/raw"), Path(".work/classifier-features")
RULES = (
    CACHE / "rules.json"
)  # From classifier_choice.py: the rule that was chosen without each set.
A_CLASS, FEWEST_UNSEEN = 40, 5


def class_of(name: str, path: PurePosixPath) -> str | None:
    """None for a file that is not part of the set."""
    match name, path.parts:
        case "steel", ("IMAGES", file):
            return file.rpartition("_")[0]
        # A tile is shot at up to six exposures, of which one is taken. Fray has too few tiles.
        case "tiles", (kind, *_) if path.match("exp4_*.jpg") and kind != "MT_Fray":
            return kind
        case "coffee", ("classification", "dataset", "symptom", "train", symptom, _):
            return symptom
        case "aerial", (*_, scene, _) if path.suffix == ".jpg":
            return scene
        case "letters", ("images_background_small1", "Korean", letter, _) if path.suffix == ".png":
            return letter if letter <= "character10" else None
    return None


def write_set(name: str, clone: str) -> None:
    def git(*words: str) -> bytes:
        return subprocess.check_output(["git", "-C", clone, *words])

    def committed(file: str) -> bytes:
        return git("show", f"HEAD:{file}")

    files, content = git("ls-tree", "-rz", "--name-only", "HEAD").decode().split("\0"), committed
    if name == "letters":
        archive = zipfile.ZipFile(io.BytesIO(committed("python/images_background_small1.zip")))
        files, content = archive.namelist(), archive.read
    classes = defaultdict(list)
    for file in sorted(files):
        if label := class_of(name, PurePosixPath(file)):
            classes[label].append(file)
    for label, own in classes.items():
        (folder := RAW / "real" / name / label).mkdir(parents=True)
        for number, file in enumerate(np.random.default_rng(0).permutation(own)[:A_CLASS]):
            Image.open(io.BytesIO(content(file))).convert("RGB").save(folder / f"{number:02}.png")
        print(f"{folder}: {min(len(own), A_CLASS)} images")


@cache
def default_reader() -> Reader:
    keep_freed_memory()
    logging.getLogger("shotlab.classifier").setLevel(logging.ERROR)  # Each draw would warn anew.
    return Reader([model_for(name, None) for name in DEFAULT_MODELS["layers"]])


@dataclass(frozen=True)
class Pool:
    """Images that many draws share, each embedded once. `rows` number them."""

    classes: list[str]
    labels: np.ndarray
    features: Tensor
    patches: Tensor
    small: np.ndarray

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
        return self.features[:, : default_reader().sizes[0]].numpy()

    def layered(
        self, rows: np.ndarray, labels: np.ndarray | None = None, *, find: bool = True
    ) -> LayeredFit:
        """What `fit` makes of these images."""
        memory = Memory(self._roster(rows, labels), self.features[rows], list(self.patches[rows]))
        reader = default_reader()
        return LayeredFit(memory.trimmed(reader.grid**2), reader, 16, find_duplicates=find)

    def linear(self, rows: np.ndarray) -> tuple[Fit, Choice]:
        """What `fit --method linear` makes of them."""
        fit = Fit(self._roster(rows, None), [(self.outputs[rows], self.small[rows])], True)
        return fit, choose([self.outputs[rows]], fit.data)

    def probabilities(self, fit: LayeredFit, rows: np.ndarray) -> np.ndarray:
        _, centre, weight = fit.network.mix
        logits = kernel_mix.logits(self.features[rows], centre, weight, default_reader().sizes)
        return logits.softmax(1).numpy()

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
def pool_of(name: str, images: Callable[[], Examples]) -> Pool:
    """Delete CACHE after a change to the images, the models or how they are read."""
    if not (file := CACHE / f"{name}.npz").exists():
        examples, reader, features, patches, small = images(), default_reader(), [], [], []
        for pixels in squares(name, examples.sources, reader.resolution, 16):
            found, own = reader(pixels)
            features.append(found)
            patches += [varied_first(one, len(one)).half() for one in own]
            small.append(thumbnails(pixels))
        CACHE.mkdir(parents=True, exist_ok=True)
        arrays = torch.cat(features), torch.stack(patches), torch.cat(small)
        np.savez(file, examples.classes, examples.labels, *(x.numpy() for x in arrays))
    classes, labels, features, patches, small = np.load(file).values()
    return Pool(classes.tolist(), labels, *map(torch.from_numpy, (features, patches)), small)


def real_pools() -> Iterator[tuple[str, Pool]]:
    for name in SOURCES:
        yield name, pool_of(name, lambda name=name: Examples.at(RAW / "real" / name))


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


if __name__ == "__main__":
    write_set(*sys.argv[1:])

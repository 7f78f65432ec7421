"""The frozen stem's features, computed once and read by every later training stage."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from filelock import FileLock
from torch import Tensor

from shotlab.core.hashing import derive_seed
from shotlab.core.progress import Progress
from shotlab.core.storage import atomic, clear_partials
from shotlab.data.augment import augment
from shotlab.data.episodes import Episodes, sample_episodes
from shotlab.data.imageset import ImageSet
from shotlab.data.params import EpisodeShape
from shotlab.models.network import PretrainedNetwork
from shotlab.training.device import BATCH
from shotlab.training.validation import Validation


@dataclass(frozen=True)
class Tasks:
    """Some episodes. Features are (episodes, images, C, H, W), and labels (episodes, images)."""

    support: Tensor
    support_labels: Tensor
    query: Tensor
    query_labels: Tensor
    way: int

    def __getitem__(self, part: slice) -> "Tasks":
        parts = (self.support, self.support_labels, self.query, self.query_labels)
        support, support_labels, query, query_labels = (tensor[part] for tensor in parts)
        return Tasks(support, support_labels, query, query_labels, self.way)


class StemFeatures:
    """`views` augmented views of each training image, and the plain validation images.

    The training features are float16, mapped from the file `cache`, which is written if absent.
    """

    def __init__(
        self,
        pretrained: PretrainedNetwork,
        train: ImageSet,
        validation: Validation,
        views: int,
        cache: Path,
    ) -> None:
        self.hardware, self.validation, self.classes = validation.hardware, validation, train.rows
        self.pretrained = self.hardware.place(pretrained).eval()
        self.val = self.hardware.in_batches(pretrained.stem, validation.images)
        with FileLock(cache.with_suffix(".lock")):
            if not cache.exists():
                clear_partials(cache, older_than=0)
                self._write(train.images, views, cache)
        self.train = self.hardware.store(np.load(cache, mmap_mode="r"))

    def draw(
        self, classes: Sequence[np.ndarray], shape: EpisodeShape, seed: int, count: int
    ) -> Episodes:
        return sample_episodes(classes, shape, seed, range(count))

    def tasks(
        self, classes: Sequence[np.ndarray], shape: EpisodeShape, count: int, seed: int
    ) -> Tasks:
        """`count` episodes from the rows in `classes`, each image in one of its views."""
        episodes = self.draw(classes, shape, seed, count)
        generator = np.random.default_rng(derive_seed(seed, "views"))

        def labelled(rows: np.ndarray, labels: np.ndarray) -> tuple[Tensor, Tensor]:
            views = generator.integers(len(self.train), size=rows.shape)
            stored = self.hardware.take(
                self.train.flatten(0, 1), views * self.train.shape[1] + rows
            )
            return stored.float().movedim(-1, 2), self.hardware.tensor(labels)

        support = labelled(episodes.support, episodes.support_labels)
        return Tasks(*support, *labelled(episodes.query, episodes.query_labels), shape.way)

    @torch.no_grad()
    def _write(self, images: np.ndarray, views: int, cache: Path) -> None:
        """Store (views, images, height, width, channels), a batch at a time."""
        shape = (views, len(images), *self.val.shape[2:], self.val.shape[1])
        generator = torch.Generator().manual_seed(derive_seed("stem views"))
        with (
            atomic(cache) as scratch,
            scratch.open("wb") as file,
            Progress("stem features", views * len(images), unit="images") as progress,
        ):
            header = {"descr": np.dtype(np.float16).str, "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(file, header)
            for view in range(views):
                for start in range(0, len(images), BATCH):
                    batch = self.hardware.tensor(images[start : start + BATCH].copy())
                    batch = augment(batch, self.pretrained.pretrain.augment, generator)
                    features = self.pretrained.stem(batch).movedim(1, -1)
                    file.write(features.half().cpu().numpy().tobytes())
                    progress.update(view * len(images) + start + len(batch))

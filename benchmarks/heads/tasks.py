"""Episodes of FC100's validation classes, as the features of a pretrained ResNet-18."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

import shotlab
from shotlab.api.layout import from_stored
from shotlab.data.episodes import sample_episodes
from shotlab.data.params import EpisodeShape

DATASET, MODEL, RESOLUTION = "fc100", "timm/resnet18.a1_in1k", 96
WAY, QUERIES, CLASSES, EACH = 5, 15, 20, 600
CACHE = Path(".work", "benchmarks", "fc100-val-resnet18.npy")


class Batch(NamedTuple):
    support: Tensor
    labels: Tensor
    query: Tensor
    answers: Tensor


def features(raw: Path) -> Tensor:
    """(images, 512), class after class."""
    if not CACHE.exists():
        protocol = shotlab.benchmark(DATASET, raw=raw).protocol
        network = shotlab.load(MODEL, resolution=RESOLUTION)
        found = protocol.hardware.in_batches(lambda x: network(from_stored(x)), protocol.images)
        CACHE.parent.mkdir(parents=True, exist_ok=True)
        np.save(CACHE, found.numpy())
    return torch.from_numpy(np.load(CACHE))


def batches(points: Tensor, shot: int, count: int, size: int = 250) -> Iterator[Batch]:
    """`count` episodes, `size` at a time, with their queries in a random order."""
    classes = np.arange(CLASSES * EACH).reshape(CLASSES, EACH)
    shape = EpisodeShape(way=WAY, shot=shot, queries=QUERIES)
    for start in range(0, count, size):
        drawn = sample_episodes(classes, shape, 0, range(start, min(start + size, count)))
        labels, answers = map(torch.tensor, (drawn.support_labels, drawn.query_labels))
        yield Batch(points[drawn.support], labels, points[drawn.query], answers)

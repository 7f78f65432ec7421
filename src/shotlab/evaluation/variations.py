"""The section `also_score`: protocols that each differ from `evaluate` in one thing."""

from collections.abc import Iterator
from typing import NamedTuple

from shotlab.core.lab import Lab
from shotlab.data.params import EpisodeShape, ImbalancedShape

VARIED_SPLITS = ("val", "test")
IMBALANCED = "accuracy_imbalanced"


class Variation(NamedTuple):
    """Scores of these `shapes` on the images of `dataset`, which are stored under `metric`."""

    title: str
    metric: str
    shapes: list[EpisodeShape]
    dataset: str


def variations(lab: Lab, dataset: str) -> Iterator[Variation]:
    """Those of the methods that are trained on `dataset`."""
    also, usual = lab.also, [*map(lab.protocol.shape, lab.protocol.shots)]
    for way in also.ways:
        shapes = [one.changed({"way": way}) for one in usual]
        yield Variation(f"{way}-way", "accuracy", shapes, dataset)
    if also.imbalance:
        shapes = [ImbalancedShape(**dict(one), imbalance=also.imbalance) for one in usual]
        yield Variation("Imbalanced", IMBALANCED, shapes, dataset)
    for name in also.datasets if dataset == lab.datasets[0] else ():
        yield Variation(f"On {name}", f"accuracy_on_{name}", usual, name)

"""Labels for a stream of images."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np
import torch

from shotlab.classifier.network import Labeller
from shotlab.errors import ShotlabError
from shotlab.inputs.batches import batches, warn_if_dark
from shotlab.inputs.images import Source, UnreadableError

UNKNOWN = "unknown"


class Prediction(NamedTuple):
    """`reason` says why the label is "unknown": "doubtful" or "unfamiliar". Else it is empty."""

    label: Any
    confidence: float
    best_class: Any
    reason: str
    novelty: float


class Outcome(NamedTuple):
    """What the network gave for one image. `square` is what it saw."""

    source: Source
    square: np.ndarray
    probabilities: np.ndarray
    novelty: float


class Thresholds(NamedTuple):
    """They apply only if `rejects`. `by_rate` is true if the user's rate set `most_novelty`."""

    classes: np.ndarray
    least_confidence: float
    most_novelty: float
    rejects: bool
    by_rate: bool

    @classmethod
    def of(
        cls, network: Labeller, unknown_below: float | None, false_rejects: float | None
    ) -> Self:
        check_thresholds(unknown_below, false_rejects, network.classes)
        by_rate = false_rejects is not None or len(network.classes) == 1
        rejects = by_rate or unknown_below is not None
        most = network.most_novelty(false_rejects)
        return cls(network.classes, unknown_below or 0, most, rejects, by_rate)

    def decide(self, probabilities: np.ndarray, novelty: float) -> Prediction:
        best, confidence = self.classes[probabilities.argmax()].item(), float(probabilities.max())
        reason = ""
        if self.rejects and novelty > self.most_novelty:
            reason = "unfamiliar"
        elif confidence < self.least_confidence:
            reason = "doubtful"
        return Prediction(UNKNOWN if reason else best, confidence, best, reason, novelty)


class Labelling:
    """Runs a network on images. It warns once of images that seem to have fewer bits."""

    def __init__(self, network: Labeller, bits: int, device: str) -> None:
        self.network, self.bits, self.device, self.warned = network, bits, device, False

    def __call__(self, images: Iterable[Source]) -> Iterator[Outcome | UnreadableError]:
        for batch in batches(images, self.network.resolution, self.bits):
            yield from batch.faults
            if not batch.sources:
                continue
            with torch.no_grad():
                outputs = [one.cpu().numpy() for one in self.network(batch.pixels.to(self.device))]
            for source, square, row, novelty in zip(
                batch.sources, batch.pixels.numpy(), *outputs, strict=True
            ):
                self.warned = self.warned or warn_if_dark(source, square.max(), self.bits)
                yield Outcome(source, square, row, float(novelty))


def check_thresholds(
    unknown_below: float | None, false_rejects: float | None, classes: np.ndarray
) -> None:
    if unknown_below is not None and not 0 <= unknown_below <= 1:
        raise ShotlabError(f"The least confidence is {unknown_below}. Give one from 0 to 1.")
    if false_rejects is not None and not 0 < false_rejects <= 0.5:
        raise ShotlabError(
            f"The rate of false rejects is {false_rejects}. Give a share above 0 and up to 0.5, "
            "such as 0.05 for 5%."
        )
    rejects = unknown_below is not None or false_rejects is not None or len(classes) == 1
    if rejects and UNKNOWN in classes.tolist():
        raise ShotlabError(
            f'A class is named "{UNKNOWN}", as the images that are set aside would be. Rename it.'
        )

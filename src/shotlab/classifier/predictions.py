"""Labels for a stream of images."""

import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np
import torch

from shotlab.classifier.layered.locating import Locator, Place
from shotlab.classifier.network import Labeller
from shotlab.errors import ShotlabError
from shotlab.inputs.batches import batches, warn_if_dark
from shotlab.inputs.crop import Box
from shotlab.inputs.images import Source, UnreadableError

UNKNOWN = "unknown"


class Prediction(NamedTuple):
    """`reason` says why the label is "unknown": "doubtful" or "unfamiliar". Else it is empty."""

    label: Any
    confidence: float
    best_class: Any
    reason: str
    novelty: float


class Located(NamedTuple):
    """`map` is the (height, width) novelty of the upright image, and `area` the box's pixels.

    `box` is left, top, right and bottom, or None for an image that passes as the one class.
    """

    prediction: Prediction
    map: np.ndarray
    box: Box | None
    area: int


class Outcome(NamedTuple):
    """What the network gave for one image. `square` is what it saw."""

    source: Source
    square: np.ndarray
    probabilities: np.ndarray
    novelty: float
    place: Place | None = None


class Rejection(NamedTuple):
    """The options that make an answer "unknown", as the user gave them."""

    unknown_below: float | None = None
    false_rejects: float | None = None
    most_novelty: float | None = None

    def check(self, classes: np.ndarray) -> None:
        below, rate, most = self
        if below is not None and not 0 <= below <= 1:
            raise ShotlabError(f"The least confidence is {below}. Give one from 0 to 1.")
        if rate is not None and not 0 < rate <= 0.5:
            raise ShotlabError(
                f"The rate of false rejects is {rate}. Give a share above 0 and up to 0.5, "
                "such as 0.05 for 5%."
            )
        if most is not None and not math.isfinite(most):
            raise ShotlabError(f"The most novelty is {most}. Give a number, such as 2.5.")
        if rate is not None and most is not None:
            raise ShotlabError(
                "--false-rejects and --most-novelty both set the threshold. Give one of the two."
            )
        if (self != Rejection() or len(classes) == 1) and UNKNOWN in classes.tolist():
            raise ShotlabError(
                f'A class is named "{UNKNOWN}", as the images that are set aside would be. '
                "Rename it."
            )


class Thresholds(NamedTuple):
    """They apply only if `rejects`. `by_novelty` is true if the user asked about novelty."""

    classes: np.ndarray
    least_confidence: float
    most_novelty: float
    rejects: bool
    by_novelty: bool

    @classmethod
    def of(cls, network: Labeller, limits: Rejection) -> Self:
        limits.check(classes := network.classes)
        below, rate, most = limits
        if most is not None and not network.has_novelty:
            raise ShotlabError(f"{network.name} measures no novelty. Leave --most-novelty out.")
        by_novelty = rate is not None or most is not None or len(classes) == 1
        # With one class the confidence only restates the novelty, which has its own threshold.
        least = (below or 0) if len(classes) > 1 else 0
        most = network.most_novelty(rate) if most is None else float(most)
        return cls(classes, least, most, by_novelty or below is not None, by_novelty)

    def decide(self, probabilities: np.ndarray, novelty: float) -> Prediction:
        best, confidence = self.classes[probabilities.argmax()].item(), float(probabilities.max())
        reason = ""
        if self.rejects and novelty > self.most_novelty:
            reason = "unfamiliar"
        elif confidence < self.least_confidence:
            reason = "doubtful"
        return Prediction(UNKNOWN if reason else best, confidence, best, reason, novelty)


class Labelling:
    """Runs a network on images, or else its `locator`. It warns once of too few bits."""

    def __init__(
        self, network: Labeller, bits: int, device: str, locator: Locator | None = None
    ) -> None:
        self.network, self.bits, self.device, self.warned = network, bits, device, False
        self.run = (locator or network).to(device)

    def __call__(self, images: Iterable[Source]) -> Iterator[Outcome | UnreadableError]:
        crop = self.network.crop
        for batch in batches(images, self.network.resolution, self.bits, crop):
            yield from batch.faults
            if not batch.sources:
                continue
            with torch.no_grad():
                outputs = [one.cpu().numpy() for one in self.run(batch.pixels.to(self.device))]
            for source, square, size, row, novelty, *where in zip(
                batch.sources, batch.pixels.numpy(), batch.sizes, *outputs, strict=True
            ):
                self.warned = self.warned or warn_if_dark(source, square.max(), self.bits)
                place = Place(where[0], where[1], size, crop) if where else None
                yield Outcome(source, square, row, float(novelty), place)

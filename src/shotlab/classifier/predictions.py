"""Labels for a stream of images."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch

from shotlab.classifier.adapted import AdaptedNetwork
from shotlab.classifier.inputs.batches import batches
from shotlab.classifier.inputs.images import Source, UnreadableError
from shotlab.classifier.network import FittedNetwork
from shotlab.errors import ShotlabError

UNKNOWN = "unknown"


class Prediction(NamedTuple):
    source: Source
    best: Any
    probabilities: np.ndarray
    familiar: bool

    def doubt(self, unknown_below: float | None) -> str:
        """Why the image goes to `unknown`, or nothing if it does not."""
        if unknown_below is None:
            return ""
        if not self.familiar:
            return "unfamiliar"
        return "doubtful" if self.probabilities.max() < unknown_below else ""

    def label(self, unknown_below: float | None) -> Any:
        return UNKNOWN if self.doubt(unknown_below) else self.best


def predictions(
    network: FittedNetwork | AdaptedNetwork, images: Iterable[Source], device: str
) -> Iterator[Prediction | UnreadableError]:
    for batch in batches(images, network.resolution):
        yield from batch.faults
        if batch.sources:
            with torch.no_grad():
                outputs = [output.cpu().numpy() for output in network(batch.pixels.to(device))]
            for source, row, familiar in zip(batch.sources, *outputs, strict=True):
                yield Prediction(source, network.classes[row.argmax()].item(), row, bool(familiar))


def check_unknown(unknown_below: float | None, classes: np.ndarray) -> None:
    if unknown_below is not None and not 0 <= unknown_below <= 1:
        raise ShotlabError(f"The least confidence is {unknown_below}. Give one from 0 to 1.")
    if unknown_below is not None and UNKNOWN in classes.tolist():
        raise ShotlabError(
            f'A class is named "{UNKNOWN}", as the images that are set aside would be. Rename it.'
        )

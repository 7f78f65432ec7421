"""Choosing one model and one linear head. Each model embeds each image once."""

from collections.abc import Sequence

import numpy as np
import torch
from sklearn.preprocessing import normalize
from torch.nn import functional as F

from shotlab.classifier.fitting.familiarity import familiarity
from shotlab.classifier.fitting.measurement import Measurement, measure
from shotlab.classifier.fitting.selection import choose
from shotlab.classifier.linear.network import LinearNetwork, Top
from shotlab.classifier.roster import Roster
from shotlab.classifier.training import Fit
from shotlab.inputs.batches import squares
from shotlab.inputs.copies import thumbnails
from shotlab.inputs.examples import Examples
from shotlab.models.pretrained.encoder import Encoder


class LinearFit(Fit):
    def __init__(
        self,
        examples: Examples,
        encoders: Sequence[Encoder],
        bits: int,
        device: str,
        *,
        find_duplicates: bool,
    ) -> None:
        self.models = [f"{encoder.name} at {encoder.resolution} px" for encoder in encoders]
        embedded = [_embed(encoder, examples, bits, device) for encoder in encoders]
        self.features = [features for features, _ in embedded]
        super().__init__(Roster.of(examples, embedded[0][1]), embedded, find_duplicates)
        self.choice = choose(self.features, self.data)
        best = self.choice.best
        self.roster = Roster.of(examples, embedded[best.model][1])
        top = Top(*self.choice.head, *familiarity(self.features[best.model], self.data))
        self.network = LinearNetwork(encoders[best.model], top, examples.classes, best.head, bits)

    def measure(self) -> Measurement:
        return measure(self.features, self.data)

    def similarity(self, row: int) -> np.ndarray:
        points = normalize(self.features[self.choice.best.model] - self.choice.head.centre)
        return points @ points[row]


@torch.no_grad()
def _embed(
    encoder: Encoder, examples: Examples, bits: int, device: str
) -> tuple[np.ndarray, np.ndarray]:
    """The images' features, of length 1, and their thumbnails."""
    features, small = [], []
    encoder.to(device)
    for pixels in squares(encoder.name, examples.sources, encoder.resolution, bits):
        features.append(F.normalize(encoder(pixels.to(device))).cpu())
        small.append(thumbnails(pixels))
    encoder.cpu()
    return torch.cat(features).numpy(), torch.cat(small).numpy()

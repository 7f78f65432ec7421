"""From labelled images to a fitted network. Each model embeds each image once."""

import logging
from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional as F

from shotlab.backbones.pretrained.encoder import Encoder
from shotlab.classifier.fitting.duplicates import joined, near_duplicates, thumbnails
from shotlab.classifier.fitting.familiarity import familiarity
from shotlab.classifier.fitting.folds import Labelled
from shotlab.classifier.fitting.selection import choose
from shotlab.classifier.inputs.batches import batches
from shotlab.classifier.inputs.examples import Examples, refuse
from shotlab.classifier.network import FittedNetwork, Top
from shotlab.progress import Progress

log = logging.getLogger(__name__)


class Fit:
    """Keeps the features, so that the procedure can be measured without the images."""

    def __init__(
        self, examples: Examples, encoders: Sequence[Encoder], device: str, *, find_duplicates: bool
    ) -> None:
        self.examples = examples
        self.models = [f"{encoder.name} at {encoder.resolution} px" for encoder in encoders]
        embedded = [_embed(encoder, examples, device) for encoder in encoders]
        self.features = [features for features, _ in embedded]
        self.copies = None
        if find_duplicates:
            self.copies = joined(*(near_duplicates(*one, examples.labels) for one in embedded))
        groups = examples.groups if self.copies is None else joined(self.copies, examples.groups)
        self.data = Labelled(examples.labels, groups, len(examples.classes))
        self.choice = choose(self.features, self.data)
        given = Labelled(examples.labels, examples.groups, self.data.way)
        for name in examples.classes[(self.data.units == 1) & (given.units > 1)]:
            log.warning(
                'Near-duplicates join all of class "%s", so it cannot be measured. If they show '
                "different things, use `fit --no-find-duplicates`, and give the groups yourself.",
                name,
            )
        if not self.choice.calibrated:
            log.warning(
                "No class has two unrelated images, so confidence is not calibrated, and an "
                "image like no class is not noticed."
            )
        best = self.choice.best
        top = Top(*self.choice.head, *familiarity(self.features[best.model], self.data))
        self.network = FittedNetwork(encoders[best.model], top, examples.classes, best.head)


@torch.no_grad()
def _embed(encoder: Encoder, examples: Examples, device: str) -> tuple[np.ndarray, np.ndarray]:
    """The images' features, of length 1, and their thumbnails."""
    features, small, faults, done = [], [], [], 0
    encoder.to(device)
    with Progress(encoder.name, len(examples.sources), unit="images") as progress:
        for batch in batches(examples.sources, encoder.resolution):
            faults += batch.faults
            if not faults:  # After one, the rest are read only to name the others.
                features.append(F.normalize(encoder(batch.pixels.to(device))).cpu())
                small.append(thumbnails(batch.pixels))
            progress.update(done := done + len(batch.sources))
    encoder.cpu()
    refuse(faults)
    return torch.cat(features).numpy(), torch.cat(small).numpy()

"""One of the pipeline's task-adaptive models, adapted to a user's support set."""

import logging

import torch
from torch import Tensor

from shotlab.classifier.models import TiedModel
from shotlab.classifier.network import Labeller
from shotlab.data.augment import mirrored
from shotlab.inputs.batches import squares
from shotlab.inputs.crop import Crop
from shotlab.inputs.examples import Examples
from shotlab.models.learner import Support

log = logging.getLogger(__name__)


class AdaptedNetwork(Labeller):
    """No image can be held out, so nothing is calibrated."""

    has_novelty = False

    def __init__(self, model: TiedModel, examples: Examples, bits: int, crop: Crop | None) -> None:
        super().__init__(model.name, model.resolution, examples.classes, bits, crop)
        labels = torch.tensor(examples.labels)
        model.check(labels.bincount().numpy())
        log.warning("With this model, confidence is not calibrated, and no image is unfamiliar.")
        self.learner = model.learner
        images = torch.cat([*squares("Reading", examples.sources, model.resolution, bits, crop)])
        with torch.no_grad():
            mirror = self._features(mirrored(images)) if self.learner.mirrors else None
            support = Support(self._features(images), labels[None], len(self.classes), mirror)
            self.score = self.learner.fit(support)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        logits = self.score(self._features(images))[0]
        return logits.softmax(1), torch.zeros(len(images))

    def _features(self, images: Tensor) -> Tensor:
        return self.learner.embed(self.learner.stem(images))[None]

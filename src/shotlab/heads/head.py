"""A head with its learned scale, as the last part of a network."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from shotlab.heads.prototypes import prototype_logits
from shotlab.heads.svm import svm_logits


class Head(nn.Module):
    """Feature maps are flattened or, with `pool`, averaged over their positions.

    `normalise` then subtracts the support's mean from each, and scales it to length 1.
    """

    def __init__(
        self, kind: Literal["svm", "prototypes"], *, pool: bool = False, normalise: bool = False
    ) -> None:
        super().__init__()
        self.pool, self.normalise = pool, normalise
        self.logits = svm_logits if kind == "svm" else prototype_logits
        self.scale = nn.Parameter(torch.ones(()))

    def forward(self, support: Tensor, labels: Tensor, query: Tensor, way: int) -> Tensor:
        """Features are (episodes, images, channels, height, width). Returns (episodes, Q, way)."""
        support, query = self._rows(support), self._rows(query)
        if self.normalise:
            centre = support.mean(1, keepdim=True)
            support, query = (F.normalize(rows - centre, dim=2) for rows in (support, query))
        return self.scale * self.logits(support, labels, query, way=way)

    def _rows(self, maps: Tensor) -> Tensor:
        maps = maps.to(self.scale.dtype)
        return maps.mean((3, 4)) if self.pool else maps.flatten(2)


def loss_and_accuracy(
    logits: Tensor, labels: Tensor, smoothing: float = 0.0
) -> tuple[Tensor, Tensor]:
    """logits: (..., classes). labels: (...). Mean cross-entropy, and accuracy in percent."""
    loss = F.cross_entropy(logits.flatten(0, -2), labels.flatten(), label_smoothing=smoothing)
    return loss, 100 * (logits.argmax(-1) == labels).float().mean()

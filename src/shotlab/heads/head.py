"""A head with its learned scale, as the last part of a network."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from shotlab.heads.prototypes import prototype_logits
from shotlab.heads.svm import svm_logits


class Head(nn.Module):
    def __init__(self, kind: Literal["svm", "prototypes"], scale: float = 1.0) -> None:
        super().__init__()
        self.logits = svm_logits if kind == "svm" else prototype_logits
        self.scale = nn.Parameter(torch.tensor(scale))

    def forward(self, support: Tensor, labels: Tensor, query: Tensor, way: int) -> Tensor:
        """support: (episodes, S, ...). query: (episodes, Q, ...). Returns (episodes, Q, way)."""
        support, query = (x.flatten(2).to(self.scale.dtype) for x in (support, query))
        return self.scale * self.logits(support, labels, query, way=way)


def loss_and_accuracy(
    logits: Tensor, labels: Tensor, smoothing: float = 0.0
) -> tuple[Tensor, Tensor]:
    """logits: (..., classes). labels: (...). Mean cross-entropy, and accuracy in percent."""
    loss = F.cross_entropy(logits.flatten(0, -2), labels.flatten(), label_smoothing=smoothing)
    return loss, 100 * (logits.argmax(-1) == labels).float().mean()

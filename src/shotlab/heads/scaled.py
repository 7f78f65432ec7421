"""A head with its learned scale, as the last part of a network."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from shotlab.heads import get
from shotlab.heads.head import Head, Scorer


class ScaledHead(nn.Module):
    """A head, or its name, on feature maps. Those are flattened or, with `pool`, averaged.

    `normalise` then subtracts the support's mean from each, and scales it to length 1.
    That mean is taken as if the support had `prior` more images, at zero.
    """

    def __init__(
        self,
        head: Head | str,
        *,
        pool: bool = False,
        normalise: bool = False,
        prior: float = 0.0,
    ) -> None:
        super().__init__()
        self.pool, self.normalise, self.prior = pool, normalise, prior
        self.solver = get(head) if isinstance(head, str) else head
        self.scale = nn.Parameter(torch.ones(()))

    def forward(self, support: Tensor, labels: Tensor, query: Tensor, way: int) -> Tensor:
        """Features are (episodes, images, channels, height, width). Returns (episodes, Q, way)."""
        return self.fit(support, labels, way)(query)

    def fit(self, support: Tensor, labels: Tensor, way: int) -> Scorer:
        rows = self.rows(support)
        centre = rows.mean(1, keepdim=True) / (1 + self.prior / rows.shape[1])

        def prepared(rows: Tensor) -> Tensor:
            return F.normalize(rows - centre, dim=2) if self.normalise else rows

        score = self.solver.fit(prepared(rows), labels, way)
        return lambda query: self.scale * score(prepared(self.rows(query)))

    def rows(self, maps: Tensor) -> Tensor:
        """(episodes, images, channels, height, width) to (episodes, images, features)."""
        maps = maps.to(self.scale.dtype)
        return maps.mean((3, 4)) if self.pool else maps.flatten(2)


class UnscaledHead(ScaledHead):
    """The base of a head that has weights of its own, and learns no scale. It gives `fit`."""

    def __init__(self) -> None:
        super().__init__("prototypes")
        self.scale.requires_grad_(False)


def loss_and_accuracy(
    logits: Tensor, labels: Tensor, smoothing: float = 0.0
) -> tuple[Tensor, Tensor]:
    """logits: (..., classes). labels: (...). Mean cross-entropy, and accuracy in percent."""
    loss = F.cross_entropy(logits.flatten(0, -2), labels.flatten(), label_smoothing=smoothing)
    return loss, 100 * (logits.argmax(-1) == labels).float().mean()
